// The circular functions and their inverses, for math_function().
#pragma once

#include "codegen/llvm/builder.h"

namespace kiln::cpu::math {

Value sine_or_cosine(Value x, bool cosine);
Value tan(Value x);
Value asin(Value x);
Value acos(Value x);
Value atan(Value x);
Value atan2(Value y, Value x);

}  // namespace kiln::cpu::math
