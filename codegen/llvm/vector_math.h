// Math functions of f32 and f64 as inline vector code, within 4 ULP over their whole range and with
// the C library's special values. docs/accuracy.md has the measured errors.
#pragma once

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

Value exp(Value x);
Value exp2(Value x);
/// e^x or 2^x, to be added to or taken from `addend`. What is too small to change the outcome is
/// raised to a normal float, since denormals are slow.
Value exp_beside(double addend, Value x, bool natural);
/// e^x or 2^x as ir::kSoftmaxWeight has it. No step makes an f32 denormal.
Value softmax_weight(Value x, bool natural);
Value expm1(Value x);
Value log(Value x);
Value log2(Value x);
Value log1p(Value x);
Value pow(Value x, Value y);
Value sin(Value x);
Value cos(Value x);
Value tanh(Value x);
Value erf(Value x);

}  // namespace kiln::cpu
