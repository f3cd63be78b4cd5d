#include "graph/seams.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <unordered_set>

#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

constexpr std::size_t kManySeams = 4;
// A register tile may cover an axis this short.
constexpr std::int64_t kShortAxis = 16;

std::optional<Seam> as_seam(const Expr& condition) {
  const bool is_order = condition->op == Op::less || condition->op == Op::less_equal;
  if (!is_order || condition[0]->type != i64 || !std::has_single_bit(condition->indices) ||
      !is_data_free(condition) || !is_exact(condition[0]) || !is_exact(condition[1]))
    return std::nullopt;
  const int axis = condition->last_index;
  const Expr slack = condition[1] - condition[0] - (condition->op == Op::less ? 1 : 0);
  const std::int64_t factor = ir::Affine(slack).factor_of(ir::index(axis));
  const Expr rest = slack - ir::index(axis) * factor;
  if (factor == 0 || uses(rest, axis)) return std::nullopt;
  return Seam{condition, axis, factor < 0 ? rest / -factor + 1 : ceil_div(rest * -1, factor),
              factor < 0};
}

}  // namespace

std::vector<Seam> seams_of(const Stage& stage) {
  if (stage.has_reduction() || stage.is_scatter()) return {};
  std::vector<Seam> seams;
  std::unordered_set<Expr> seen;
  const std::vector<Expr> choices = find_all(Op::where, stage.expressions());
  for (const Expr& choice : std::views::reverse(choices)) {
    if (!contains(choice[1], Op::read) || !contains(choice[2], Op::read) ||
        !seen.insert(choice[0]).second)
      continue;
    if (const auto seam = as_seam(choice[0])) seams.push_back(*seam);
  }
  return seams;
}

std::vector<Seam> seams_if_wide(const Stage& stage) {
  std::vector<Seam> seams = seams_of(stage);
  std::erase_if(seams, [&](const Seam& seam) {
    return as_integer(stage.axes[seam.axis].extent).value_or(ir::kMaxExtent) <= kShortAxis;
  });
  return seams.size() < kManySeams ? std::vector<Seam>() : seams;
}

Stage beside(Stage stage, const Seam& seam, bool is_before) {
  ir::Rewriter settle = ir::replacing(seam.condition->op, [&](const Expr& condition) {
    return condition == seam.condition ? ir::truth(is_before == seam.holds_before) : Expr();
  });
  stage.rewrite(std::ref(settle));
  return stage;
}

}  // namespace kiln::graph
