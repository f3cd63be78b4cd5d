// The language's conversions, integer arithmetic and math functions on single values, for folding
// constants, evaluating sizes and interpreting.
#pragma once

#include <cstdint>

#include "ir/expr.h"

namespace kiln::ir {

/// The nearest value of a float type, ties to even. A long double holds any integer exactly.
double round_to(DType type, long double value);

/// From an integer to an integer type, or to bool.
std::int64_t wrap_to(DType type, std::int64_t value);

/// One of the arithmetic or bitwise operations, in a type of 32 or 64 bits. A unary one ignores
/// `b`.
std::int64_t integer_arithmetic(Op op, DType type, std::int64_t a, std::int64_t b);

/// The bits of a float, or the float with these bits, as the low ones of an integer. A NaN may lose
/// its payload.
std::int64_t bits_of_float(DType type, double value);
double float_of_bits(DType type, std::int64_t bits);

/// The C library's value of a math function. One of arity 1 ignores `y`.
double math_function(Op op, double x, double y);
long double math_function(Op op, long double x, long double y);

}  // namespace kiln::ir
