// The language's operators, functions and reductions: their spellings and how each is typed.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/program.h"

namespace kiln::ast {

// clang-format off
enum class Function : std::uint8_t {
  negate, bit_not, logical_not,
  mul, div, mod, add, sub, shift_left, shift_right, less, less_equal, greater, greater_equal,
  equal, not_equal, bit_and, bit_xor, bit_or, logical_and, logical_or,
  where, min, max, clamp, abs, floor, ceil, round, relu, isnan, fma,
  sqrt, rsqrt, sigmoid, silu, gelu, gelu_tanh,
  trunc, sign, copysign, isinf, popcount, bitcast, random_bits, random_uniform, random_normal,
#define KILN_MATH(name, ...) name,
#include "ir/ops.def"
};
// clang-format on

enum class TypeRule : std::uint8_t {
  arithmetic,  ///< The operands' common type.
  bitwise,     ///< The same, and floats are refused.
  shift,       ///< The left operand's type, and floats are refused.
  real,        ///< The common type, made a float.
  comparison,  ///< Computed in the common type; gives a bool.
  logical,     ///< Operands are taken as `!= 0`; gives a bool.
  choice,      ///< `where`
  named,       ///< The type is written first, as in `bitcast(u32, x)`. `arity` leaves it out.
};

/// Higher binds tighter. Binary operators are 1 to 10, and associate to the left.
inline constexpr int kUnaryPrecedence = 11;
inline constexpr int kCallPrecedence = 12;

struct FunctionInfo {
  Function function;
  std::string_view spelling;
  int arity;
  int precedence;
  TypeRule rule;
  /// The primitive that it is, or nothing if it is expanded into several.
  std::optional<ir::Op> op;
};

const FunctionInfo& info(Function function);

// Each of these gives nothing for any other spelling.
std::optional<Function> find_function(std::string_view name);
std::optional<Function> find_operator(std::string_view symbol, int arity);
std::optional<ir::ReductionKind> find_reduction(std::string_view name);
std::optional<ir::ScanKind> find_custom_reduce(std::string_view name);
std::optional<ir::ScatterKind> find_scatter(std::string_view name);

/// The function that is exactly this primitive.
std::optional<Function> find_function(ir::Op op);

std::string_view spelling(ir::ReductionKind reduction);
std::string_view spelling(ir::ScanKind kind);
std::string_view spelling(ir::ScatterKind kind);

}  // namespace kiln::ast
