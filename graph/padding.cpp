#include "graph/padding.h"

#include "graph/contraction.h"
#include "graph/masks.h"
#include "ir/algebra/affine.h"
#include "ir/algebra/simplify.h"

namespace kiln::graph {
namespace {

// A 3 x 3 window on a larger image has less than 4% of its terms on the padding.
constexpr std::int64_t kLongestSide = 32;

bool has_short_sides(const Stage& stage, const Expr& position) {
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (uses(position, axis) &&
        as_integer(stage.axes[axis].extent).value_or(ir::kMaxExtent) > kLongestSide)
      return false;
  }
  return position->last_index >= 0 && position->last_index < stage.rank();
}

}  // namespace

std::optional<ir::Range> taps_inside(const Graph& graph, const Stage& stage, int axis) {
  const ir::Range whole{ir::integer(0), stage.axes[axis].extent};
  if (as_integer(whole.end).value_or(ir::kMaxExtent) > kWidestWindow ||
      stage.reduction.sequential || !find_contraction(stage))
    return std::nullopt;
  ir::Range range = whole;
  for (const Expr& mask : comparisons_of_terms(graph, stage)) {
    if ((mask->op != Op::less && mask->op != Op::less_equal) || !is_data_free(mask) ||
        !is_exact(mask[0]) || !is_exact(mask[1]))
      continue;
    const Expr slack = mask[1] - mask[0] - (mask->op == Op::less ? 1 : 0);
    const std::int64_t factor = ir::Affine(slack).factor_of(ir::index(axis));
    const Expr rest = slack - ir::index(axis) * factor;
    if (factor == 0 || !has_short_sides(stage, rest)) continue;
    if (factor > 0) range.begin = max(range.begin, ceil_div(rest * -1, factor));
    if (factor < 0) range.end = min(range.end, rest / -factor + 1);
  }
  if (range.begin == whole.begin && range.end == whole.end) return std::nullopt;
  return range;
}

}  // namespace kiln::graph
