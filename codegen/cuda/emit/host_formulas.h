// Arithmetic on run-time sizes is the same for every thread, so the host does it once, and passes
// the result. An instruction reads a parameter as freely as it does a constant.
#pragma once

#include <optional>

#include "ir/algebra/affine.h"
#include "ir/expr.h"

namespace kiln::cuda::codegen {

/// Whether it is arithmetic on sizes that a class bounds, and that cannot overflow on the host.
bool is_host_formula(const ir::Expr& expr);

/// `dividend / divisor` is `dividend * factor >> shift`, and that product is below 2^63.
struct Reciprocal {
  ir::Expr factor;
  int shift = 0;
};

/// For a divisor that is a host formula, if both are small enough and the dividend is not negative.
std::optional<Reciprocal> reciprocal_of(const ir::Expr& divisor, ir::RoughRange dividend);

}  // namespace kiln::cuda::codegen
