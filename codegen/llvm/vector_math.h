// Math functions of f32 and f64 as inline vector code, within 4 ULP over their whole range and with
// the C library's special values. docs/accuracy.md has the measured errors.
#pragma once

#include <span>

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

/// An operation of ir::OpClass::math. One with no vector formula calls the C library for each lane.
Value math_function(ir::Op op, std::span<const Value> operands);

/// e^x or 2^x, to be added to or taken from `addend`. What is too small to change the outcome is
/// raised to a normal float, since denormals are slow.
Value exp_beside(double addend, Value x, bool natural);
/// e^x or 2^x as ir::kSoftmaxWeight has it. No step makes an f32 denormal.
Value softmax_weight(Value x, bool natural);

}  // namespace kiln::cpu
