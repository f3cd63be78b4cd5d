// Whether the elements of a custom reduction may be regrouped.
#pragma once

#include "ir/expr.h"

namespace kiln::ir {

/// Whether the combiner of an Op::custom_reduce is marked as associative, or algebra proves that it
/// is, rounding aside. Any other takes its elements one by one, in order.
bool is_associative(const Expr& reduction);

}  // namespace kiln::ir
