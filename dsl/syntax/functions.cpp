#include "dsl/syntax/functions.h"

#include <algorithm>
#include <array>

namespace kiln::ast {
namespace {

using F = Function;
using R = TypeRule;
using ir::Op;

constexpr int kUnary = kUnaryPrecedence;
constexpr int kCall = kCallPrecedence;

constexpr auto kFunctions = std::to_array<FunctionInfo>({
    {F::negate, "-", 1, kUnary, R::arithmetic, Op::neg},
    {F::bit_not, "~", 1, kUnary, R::bitwise, Op::bit_not},
    {F::logical_not, "!", 1, kUnary, R::logical, Op::logical_not},
    {F::mul, "*", 2, 10, R::arithmetic, Op::mul},
    {F::div, "/", 2, 10, R::arithmetic, Op::div},
    {F::mod, "%", 2, 10, R::arithmetic, Op::mod},
    {F::add, "+", 2, 9, R::arithmetic, Op::add},
    {F::sub, "-", 2, 9, R::arithmetic, Op::sub},
    {F::shift_left, "<<", 2, 8, R::shift, Op::shift_left},
    {F::shift_right, ">>", 2, 8, R::shift, Op::shift_right},
    {F::less, "<", 2, 7, R::comparison, Op::less},
    {F::less_equal, "<=", 2, 7, R::comparison, Op::less_equal},
    {F::greater, ">", 2, 7, R::comparison, {}},
    {F::greater_equal, ">=", 2, 7, R::comparison, {}},
    {F::equal, "==", 2, 6, R::comparison, Op::equal},
    {F::not_equal, "!=", 2, 6, R::comparison, Op::not_equal},
    {F::bit_and, "&", 2, 5, R::bitwise, Op::bit_and},
    {F::bit_xor, "^", 2, 4, R::bitwise, Op::bit_xor},
    {F::bit_or, "|", 2, 3, R::bitwise, Op::bit_or},
    {F::logical_and, "&&", 2, 2, R::logical, Op::logical_and},
    {F::logical_or, "||", 2, 1, R::logical, Op::logical_or},
    {F::where, "where", 3, kCall, R::choice, Op::where},
    {F::min, "min", 2, kCall, R::arithmetic, Op::min},
    {F::max, "max", 2, kCall, R::arithmetic, Op::max},
    {F::clamp, "clamp", 3, kCall, R::arithmetic, {}},
    {F::abs, "abs", 1, kCall, R::arithmetic, Op::abs},
    {F::floor, "floor", 1, kCall, R::arithmetic, Op::floor},
    {F::ceil, "ceil", 1, kCall, R::arithmetic, Op::ceil},
    {F::round, "round", 1, kCall, R::arithmetic, Op::round},
    {F::relu, "relu", 1, kCall, R::arithmetic, {}},
    {F::isnan, "isnan", 1, kCall, R::comparison, {}},
    {F::fma, "fma", 3, kCall, R::real, Op::fma},
    {F::sqrt, "sqrt", 1, kCall, R::real, Op::sqrt},
    {F::rsqrt, "rsqrt", 1, kCall, R::real, {}},
    {F::sigmoid, "sigmoid", 1, kCall, R::real, {}},
    {F::silu, "silu", 1, kCall, R::real, {}},
    {F::gelu, "gelu", 1, kCall, R::real, {}},
    {F::gelu_tanh, "gelu_tanh", 1, kCall, R::real, {}},
    {F::trunc, "trunc", 1, kCall, R::arithmetic, Op::trunc},
    {F::sign, "sign", 1, kCall, R::arithmetic, {}},
    {F::copysign, "copysign", 2, kCall, R::real, Op::copysign},
    {F::isinf, "isinf", 1, kCall, R::comparison, {}},
    {F::popcount, "popcount", 1, kCall, R::bitwise, Op::popcount},
    {F::bitcast, "bitcast", 1, kCall, R::named, Op::bitcast},
    {F::random_bits, "random_bits", 3, kCall, R::named, Op::random_bits},
    {F::random_uniform, "random_uniform", 3, kCall, R::named, {}},
    {F::random_normal, "random_normal", 3, kCall, R::named, {}},
#define KILN_MATH(name, code, arity, ...) {F::name, #name, arity, kCall, R::real, Op::name},
#include "ir/ops.def"
});
static_assert(std::ranges::is_sorted(kFunctions, {}, &FunctionInfo::function) &&
                  kFunctions.size() == static_cast<std::size_t>(kFunctions.back().function) + 1,
              "one row for each Function, in order");

// Each in the order of its enumeration.
constexpr auto kReductions =
    std::to_array<std::string_view>({"sum", "prod", "max_over", "min_over", "any", "all", "argmax",
                                     "argmin", "cumsum", "reproducible_sum", "sort", "argsort"});
constexpr auto kCustomReductions =
    std::to_array<std::string_view>({"reduce", "scan", "reverse_scan"});
constexpr auto kScatters =
    std::to_array<std::string_view>({"scatter", "scatter_add", "scatter_max", "scatter_min"});

template <typename Enum>
std::optional<Enum> find_name(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

std::optional<Function> find_row(const auto& wanted) {
  const auto row = std::ranges::find_if(kFunctions, wanted);
  if (row == kFunctions.end()) return std::nullopt;
  return row->function;
}

}  // namespace

const FunctionInfo& info(Function function) {
  return kFunctions.at(static_cast<std::size_t>(function));
}

std::optional<Function> find_function(std::string_view name) {
  return find_row([&](auto& row) { return row.precedence == kCall && row.spelling == name; });
}

std::optional<Function> find_function(Op op) {
  return find_row([&](auto& row) { return row.op == op; });
}

std::optional<Function> find_operator(std::string_view symbol, int arity) {
  return find_row([&](auto& row) {
    return row.precedence != kCall && row.arity == arity && row.spelling == symbol;
  });
}

std::optional<ir::ReductionKind> find_reduction(std::string_view name) {
  return find_name<ir::ReductionKind>(kReductions, name);
}
std::optional<ir::ScanKind> find_custom_reduce(std::string_view name) {
  return find_name<ir::ScanKind>(kCustomReductions, name);
}
std::optional<ir::ScatterKind> find_scatter(std::string_view name) {
  return find_name<ir::ScatterKind>(kScatters, name);
}

std::string_view spelling(ir::ReductionKind reduction) {
  return kReductions.at(static_cast<std::size_t>(reduction));
}
std::string_view spelling(ir::ScanKind kind) {
  return kCustomReductions.at(static_cast<std::size_t>(kind));
}
std::string_view spelling(ir::ScatterKind kind) {
  return kScatters.at(static_cast<std::size_t>(kind));
}

}  // namespace kiln::ast
