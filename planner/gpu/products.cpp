#include "planner/gpu/products.h"

#include <algorithm>

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::planner::gpu {
namespace {

// Fewer uses than this do not pay for a trip through shared memory.
constexpr std::int64_t kLeastReuse = 8;

bool is_byte(DType type) { return type == i8 || type == u8; }

// The last reduced axis, unless it is short and the terms may be taken in any order.
int inner_axis(const Stage& stage, std::span<const std::int64_t> extents) {
  const int last = stage.axis_count() - 1;
  if (extents[last] >= kFragment || !graph::merges_by(Op::add, stage.reduction, 0) ||
      stage.reduction.components.size() > 1)
    return last;
  return static_cast<int>(std::max_element(extents.begin() + stage.rank(), extents.end()) -
                          extents.begin());
}

bool is_heavy(const Stage& stage) {
  double terms = 1;
  for (const Axis& axis : std::span(stage.axes).subspan(stage.rank()))
    terms *= static_cast<double>(as_integer(axis.extent).value_or(ir::kMaxExtent));
  return terms > kLongRun || stage.reduction.components.size() > 1 ||
         size_of(stage.reduction.components[0].step->type) > 4;
}

}  // namespace

Expr narrowed(const Expr& operand) {
  const bool widens = operand->op == Op::cast && operand[0]->type != boolean &&
                      operand->type == arithmetic_type(operand[0]->type);
  return widens ? operand[0] : operand;
}

std::optional<Factors> tensor_factors(const Reduction& reduction, const Gpu& gpu) {
  if (gpu.capability < 80 || reduction.components.size() != 1 ||
      !graph::merges_by(Op::add, reduction, 0))
    return std::nullopt;
  const Expr& term = reduction.components[0].element;
  if (term->op != Op::mul) return std::nullopt;
  const Expr left = narrowed(term[0]);
  const Expr right = narrowed(term[1]);
  if (left->type == right->type && (left->type == f16 || left->type == bf16))
    return Factors{left, right, 16};
  if (is_byte(left->type) && is_byte(right->type)) return Factors{left, right, 32};
  if (term->type == f32 && gpu.tf32) return Factors{term[0], term[1], 8};
  return std::nullopt;
}

std::optional<Product> as_product(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  if (stage.axis_count() == stage.rank() ||
      (stage.reduction.ordered && !graph::is_sum(stage.reduction, 0)) || group.nest(number).online)
    return std::nullopt;
  const std::vector<std::int64_t> extents = group.extents(number);
  const int inner = inner_axis(stage, extents);
  if (extents[inner] < kLeastReuse) return std::nullopt;
  const std::vector<Expr> reads = reads_in(stage.elements());
  const auto some_read_has_only = [&](int axis, int lacking) {
    return std::ranges::any_of(reads, [&](const Expr& read) {
      return uses(read, inner) && uses(read, axis) && !uses(read, lacking);
    });
  };
  for (int column = stage.rank() - 1; column >= 0; --column) {
    Product product{{}, column, inner, 0, is_heavy(stage)};
    std::int64_t rows = 1;
    for (int row = stage.rank() - 1; row >= 0; --row) {
      if (extents[row] == 1 || !some_read_has_only(row, column) || !some_read_has_only(column, row))
        continue;
      product.rows.push_back(row);
      rows = std::min(rows * extents[row], kLeastReuse);
    }
    if (rows < kLeastReuse || extents[column] < kLeastReuse) continue;
    if (const auto factors = tensor_factors(stage.reduction, *group.machine().gpu)) {
      const auto separates = [&](int axis) {
        return uses(factors->left, axis) != uses(factors->right, axis);
      };
      if (separates(column) && separates(product.rows[0])) product.depth = factors->depth;
    }
    return product;
  }
  return std::nullopt;
}

}  // namespace kiln::planner::gpu
