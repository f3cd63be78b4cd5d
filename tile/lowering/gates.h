// The tile IR has no branches: work that only some calls need gets a range that is empty in the
// others. A gate is a condition as an i64, 1 or 0, and stays arithmetic on sizes if its operands
// are.
#pragma once

#include <span>

#include "ir/expr.h"

namespace kiln::lowering {

using ir::Expr;

/// The product of some extents, or 2^31 if that is less.
Expr capped_product(std::span<const Expr> extents);
/// The gate that is 1 where a > b.
Expr exceeds(const Expr& a, const Expr& b);
/// `extent` where the gate is 1, and else 0.
Expr gated(const Expr& gate, const Expr& extent);
/// The gate that is 1 where the given one is 0.
Expr unless(const Expr& gate);
Expr both_gates(const Expr& a, const Expr& b);

}  // namespace kiln::lowering
