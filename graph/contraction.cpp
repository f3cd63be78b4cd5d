#include "graph/contraction.h"

#include <algorithm>
#include <bit>

#include "graph/combiners.h"
#include "graph/stepped_sums.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

AxisKind kind_of(const Product& product, int axis) {
  const bool in_right = uses(product.right.value, axis);
  if (uses(product.left.value, axis)) return in_right ? AxisKind::batch : AxisKind::row;
  return in_right ? AxisKind::column : AxisKind::broadcast;
}

}  // namespace

std::optional<Product> product_in(const Expr& term) {
  if (term->op == Op::mul) {
    return Product{
        {term[0], narrowed(term[0])->type}, {term[1], narrowed(term[1])->type}, term->type};
  }
  const Expr compensation = compensation_in(term);
  const Expr& dot = compensation ? term[0] : term;
  if (dot->op != Op::dot) return std::nullopt;
  const auto packing = static_cast<int>(dot->value);
  return Product{{dot[0], packing == 4 ? u8 : i16},
                 {dot[1], packing == 4 ? i8 : i16},
                 term->type,
                 packing,
                 compensation};
}

Expr compensation_in(const Expr& term) {
  return term->op == Op::sub && term[1]->op == Op::dot ? term[1] : Expr();
}

std::optional<Product> summed_product(const Reduction& reduction) {
  if (reduction.components.size() != 1 ||
      !(merges_by(Op::add, reduction, 0) || is_stepped(reduction)))
    return std::nullopt;
  return product_in(reduction.components[0].element);
}

Contraction Contraction::with_column(int axis) const {
  if (axes[axis] != AxisKind::row) return *this;
  Contraction other{product.swapped(), axes, !is_swapped};
  for (AxisKind& kind : other.axes) {
    if (kind == AxisKind::row || kind == AxisKind::column)
      kind = kind == AxisKind::row ? AxisKind::column : AxisKind::row;
  }
  return other;
}

std::optional<Contraction> find_contraction(const Stage& stage) {
  const std::optional<Product> product = summed_product(stage.reduction);
  if (!product || stage.scan_axis() >= 0) return std::nullopt;
  Contraction contraction{*product, std::vector(stage.axes.size(), AxisKind::contracted)};
  for (int axis = 0; axis < stage.rank(); ++axis) contraction.axes[axis] = kind_of(*product, axis);
  return contraction;
}

bool has_outer_product(std::span<const Expr> reads, int row, int column, int inner) {
  const auto some_read_has_only = [&](int axis, int lacking) {
    return std::ranges::any_of(reads, [&](const Expr& read) {
      return uses(read, inner) && uses(read, axis) && !uses(read, lacking);
    });
  };
  return some_read_has_only(row, column) && some_read_has_only(column, row);
}

bool reuses_operands(const Stage& stage, std::int64_t least) {
  std::uint64_t reused_along = 0;
  for (const Expr& read : reads_in(stage.elements())) {
    if (read->last_index < stage.rank()) continue;
    std::uint64_t missing = 0;
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (!uses(read, axis) && as_integer(stage.axes[axis].extent).value_or(least) >= least)
        missing |= 1ULL << axis;
    }
    if (missing == 0) return false;
    reused_along |= missing;
  }
  return std::popcount(reused_along) >= 2;
}

bool is_guarded_product(const Expr& term) {
  return term->op == Op::where && term[1]->op == Op::mul && as_real(term[2]) == 0.0;
}

Expr narrowed(const Expr& operand) {
  const bool widens = operand->op == Op::cast && operand[0]->type != boolean &&
                      operand->type == arithmetic_type(operand[0]->type);
  return widens ? operand[0] : operand;
}

DType stored_type(const Expr& operand) {
  const bool widens = operand->op == Op::cast && size_of(operand[0]->type) < size_of(operand->type);
  return widens ? stored_type(operand[0]) : operand->type;
}

int packing_of(const Expr& operand) {
  const std::vector<Expr> packs = find_all(Op::pack_lanes, {&operand, 1});
  return packs.empty() ? 1 : static_cast<int>(packs[0]->operands.size());
}

}  // namespace kiln::graph
