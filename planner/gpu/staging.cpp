#include "planner/gpu/staging.h"

#include <algorithm>

#include "ir/algebra/build.h"
#include "planner/gpu/products.h"
#include "planner/gpu/tiles.h"

namespace kiln::planner::gpu {

bool is_worth_staging(const ScheduledGraph& scheduled, int stage, const Operand& operand) {
  const auto product = as_product(scheduled, stage);
  const auto is_fused = [&](const Expr& read) {
    return scheduled.nest_of(read->value).place == Place::fused &&
           !scheduled.nest_of(read->value).stored;
  };
  return product && uses(operand.expr, product->inner) &&
         uses(operand.expr, product->column) != uses(operand.expr, product->rows[0]) &&
         std::ranges::none_of(reads_in({&operand.expr, 1}), is_fused);
}

void arrange_copy(Planning& planning, int copy, const Widths& widths) {
  arrange_tile(planning, copy, widths,
               {.element_bytes = narrowest_element(planning, Footprints(planning, copy))});
}

}  // namespace kiln::planner::gpu
