// Random floats, as formulas of random bits.
//
// They use only operations that are exact or that round as IEEE 754 prescribes, and no product
// that an addition could fuse with. So every device gives the same bits.
#pragma once

#include "ir/expr.h"

namespace kiln::ast {

// `bits` is a u32 for an f32, and a u64 for an f64.
ir::Expr uniform_from(const ir::Expr& bits);
ir::Expr normal_from(const ir::Expr& bits);

}  // namespace kiln::ast
