#include "planner/gpu/packing.h"

#include <algorithm>

#include "ir/algebra/build.h"
#include "planner/gpu/products.h"
#include "planner/gpu/tiles.h"

namespace kiln::planner::gpu {

bool is_worth_staging(const Group& group, int stage, const Operand& operand) {
  const auto product = as_product(group, stage);
  const auto is_fused = [&](const Expr& read) { return group.is_local(read->value); };
  return product && uses(operand.expr, product->inner) &&
         uses(operand.expr, product->column) != uses(operand.expr, product->rows[0]) &&
         std::ranges::none_of(reads_in({&operand.expr, 1}), is_fused);
}

std::vector<Operand> operands_of(const Group& group, int stage) {
  std::vector<Operand> operands = planner::operands_of(group, stage);
  for (Operand& operand : operands) {
    operand.expr = graph::narrowed(operand.expr);
    // Fragments are loaded with one value for each term.
    std::tie(operand.coarse_term_axis, operand.term_grain) = std::pair(-1, 1);
  }
  return operands;
}

LoopNest tile_copy(Group group, int copy, const Widths& widths, DecisionLog& log) {
  group.nest(copy).vector_axis = choose_vector_axis(group, copy, widths);
  return tile_stage(group, copy, widths, {.element_bytes = narrowest_element(group, {&copy, 1})},
                    log);
}

}  // namespace kiln::planner::gpu
