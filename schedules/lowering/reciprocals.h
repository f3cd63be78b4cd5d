// Divisions by a value that many elements share, as multiplications.
#pragma once

#include "dsl/expr.h"

namespace kiln::schedules {

/// Rewrites those that lead to a stored `value` through smooth operations only. The last bit of a
/// quotient must not decide a comparison, a floor, or whether exp(x - max) is 1 or overflows.
ir::Expr with_reciprocals(const ir::Expr& value);

}  // namespace kiln::schedules
