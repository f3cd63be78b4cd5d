#include "codegen/cuda/emit/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/cuda/plan/operations.h"
#include "ir/algebra/build.h"
#include "ir/program.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Expr;
using ir::Op;
using ir::RoughRange;
using Operands = std::span<const Operand>;

RoughRange whole(DType type) {
  if (is_float(type)) return {-0x1p64, 0x1p64};
  return ir::whole_range(type);
}

bool may_wrap(RoughRange range, DType type) {
  return !range.fits(type) || (range.low == whole(type).low && range.high == whole(type).high);
}

RoughRange binary_bounds(const Expr& expr, RoughRange a, RoughRange b) {
  const bool natural = a.low >= 0 && b.low >= 0;
  switch (expr->op) {
    case Op::add: return {a.low + b.low, a.high + b.high};
    case Op::sub: return {a.low - b.high, a.high - b.low};
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::mod: return {std::min(b.low + 1, 0.0), std::max(b.high - 1, 0.0)};
    case Op::mul: {
      const auto [low, high] =
          std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
      return {low, high};
    }
    case Op::div:
      // Past 2^53 the quotient of two doubles may be a little short.
      if (b.low < 1 || std::max(-a.low, a.high) > 0x1p52) break;
      return {std::min(std::floor(a.low / b.low), 0.0), std::max(std::floor(a.high / b.low), 0.0)};
    case Op::bit_and:
    case Op::bit_xor:
      if (natural) return {0, expr->op == Op::bit_and ? std::min(a.high, b.high) : a.high + b.high};
      break;
    default: break;
  }
  return whole(expr->type);
}

Text call(std::string_view function, Operands operands) {
  std::string arguments;
  for (const Operand& operand : operands)
    arguments += (arguments.empty() ? "" : ", ") + operand.text.code;
  return {fmt::format("{}({})", function, arguments)};
}

Text converted(std::string_view function, const Text& text) {
  return {fmt::format("{}({})", function, text.code)};
}

Text infix(const Text& a, std::string_view sign, const Text& b, Binding binding) {
  const Binding right = binding == Binding::loose ? Binding::sum
                        : binding == Binding::sum ? Binding::product
                                                  : Binding::tight;
  return {fmt::format("{} {} {}", a.within(std::min(binding, Binding::sum)), sign, b.within(right)),
          binding};
}

// C's precedence among these is too easily misread to be relied on.
Text bitwise(const Text& a, std::string_view sign, const Text& b) {
  return infix({a.within(Binding::tight)}, sign, {b.within(Binding::tight)}, Binding::loose);
}

Text prefix(char sign, const Text& text) {
  return {sign + text.within(Binding::tight), Binding::product};
}

Text cast(DType to, DType from, Text text, bool is_short) {
  if (from == f16 || from == bf16) std::tie(text, from) = std::pair(converted("widen", text), f32);
  if (to == from) return text;
  if (to == boolean) return infix(text, "!=", {"0"}, Binding::loose);
  if (to == f16 || to == bf16) {
    // Rounding to odd first makes the two roundings give the result of one.
    const bool has_overload = from == f64 || from == u64;
    if (from != f32) text = converted("round_to_odd", has_overload ? text : converted("i64", text));
    return converted(to == f16 ? "to_f16" : "to_bf16", text);
  }
  if (is_float(from) && !is_float(to))
    return converted(fmt::format("saturate<{}>", type_name(to)), text);
  return converted(to == i64 && is_short ? "int" : type_name(to), text);
}

Text float_operation(const Expr& node, Operands operands) {
  const Text& a = operands.front().text;
  const Text& b = operands.back().text;
  const std::string_view suffix = node->type == f32 ? "f" : "";
  switch (node->op) {
    case Op::neg: return prefix('-', a);
    // Unlike the operators, these are never fused, whatever the options of the user's nvcc.
    case Op::add:
    case Op::sub:
    case Op::mul:
      return call(fmt::format("__{}{}_rn", node->type == f32 ? 'f' : 'd', name_of(node->op)),
                  operands);
    case Op::div: return infix(a, "/", b, Binding::product);
    case Op::mod: return call("floor_remainder", operands);
    case Op::min: return call(node->value == kEitherZero ? "least" : "minimum", operands);
    case Op::max: return call(node->value == kEitherZero ? "greatest" : "maximum", operands);
    case Op::exp2:
      if (node->type == f32 && node->value == ir::kSoftmaxWeight) return call("weight", operands);
      return call(fmt::format("exp2{}", suffix), operands);
    // The function of floats is off by up to 6 ULP, and by more near its negative zeros.
    case Op::lgamma:
      return converted(type_name(node->type), converted("lgamma", converted("double", a)));
    case Op::abs: return call(fmt::format("fabs{}", suffix), operands);
    case Op::round: return call(fmt::format("rint{}", suffix), operands);
    default: return call(fmt::format("{}{}", name_of(node->op), suffix), operands);
  }
}

// In `type`, which is `int` only if the operands are.
Text integer_operation(const Expr& node, std::string_view type, bool wraps, Operands operands) {
  const bool widens = type == "i64" && std::ranges::all_of(operands, [](const Operand& operand) {
                        return operand.bounds.fits(i32);
                      });
  const Text a = widens ? converted("i64", operands.front().text) : operands.front().text;
  const Text& b = operands.back().text;
  const auto helper = [&](std::string_view name) {
    return call(fmt::format("{}<{}>", name, type), operands);
  };
  const std::int64_t constant = as_integer(node->operands.back()).value_or(0);
  const bool by_power = constant > 0 && std::has_single_bit(static_cast<std::uint64_t>(constant));
  const bool natural = operands.front().bounds.low >= 0 && operands.back().bounds.low > 0;
  switch (node->op) {
    case Op::neg: return helper("wrapping_neg");
    case Op::abs: return helper("wrapping_abs");
    case Op::add:
      if (wraps) return helper("wrapping_add");
      if (constant < 0 && constant != lowest_integer(node->type))
        return infix(a, "-", literal(ir::integer(-constant)), Binding::sum);
      return infix(a, "+", b, Binding::sum);
    case Op::sub: return wraps ? helper("wrapping_sub") : infix(a, "-", b, Binding::sum);
    case Op::mul: return wraps ? helper("wrapping_mul") : infix(a, "*", b, Binding::product);
    case Op::div:
      if (by_power && constant <= highest_integer(i32)) {
        const int shift = std::countr_zero(static_cast<std::uint64_t>(constant));
        return bitwise(a, ">>", {std::to_string(shift)});
      }
      return natural ? infix(a, "/", b, Binding::product) : helper("floor_div");
    case Op::mod:
      if (by_power) return bitwise(a, "&", literal(ir::integer(constant - 1)));
      return natural ? infix(a, "%", b, Binding::product) : helper("floor_mod");
    case Op::min: return helper("minimum");
    case Op::max: return helper("maximum");
    case Op::shift_left: return helper("shift_left");
    case Op::shift_right: return helper("shift_right");
    case Op::bit_and: return bitwise(a, "&", b);
    case Op::bit_or: return bitwise(a, "|", b);
    case Op::bit_xor: return bitwise(a, "^", b);
    default: return prefix('~', a);
  }
}

// C++'s unsigned types wrap as the language's do.
Text unsigned_operation(const Expr& node, Operands operands) {
  const Text& a = operands.front().text;
  const Text& b = operands.back().text;
  const std::string_view type = type_name(node->type);
  const bool may_be_zero = operands.back().bounds.low <= 0;
  switch (node->op) {
    case Op::abs: return a;
    case Op::neg: return prefix('-', a);
    case Op::add: return infix(a, "+", b, Binding::sum);
    case Op::sub: return infix(a, "-", b, Binding::sum);
    case Op::mul: return infix(a, "*", b, Binding::product);
    case Op::div:
      return may_be_zero ? call("unsigned_div", operands) : infix(a, "/", b, Binding::product);
    case Op::mod:
      return may_be_zero ? call("unsigned_mod", operands) : infix(a, "%", b, Binding::product);
    default: return integer_operation(node, type, true, operands);
  }
}

Text real_literal(double value, DType type) {
  if (std::isnan(value)) return {fmt::format("not_a_number<{}>()", type_name(type))};
  std::string digits = std::isinf(value) ? fmt::format("infinity<{}>()", type_name(type))
                       : type == f32     ? fmt::format("{}", static_cast<float>(std::abs(value)))
                                         : fmt::format("{}", std::abs(value));
  if (std::isfinite(value)) {
    if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
    if (type == f32) digits += 'f';
  }
  return std::signbit(value) ? prefix('-', {digits}) : Text{digits};
}

}  // namespace

std::string_view type_name(DType type) {
  if (type == u32) return "unsigned";
  return type == f32 ? "float" : type == f64 ? "double" : type == i32 ? "int" : to_string(type);
}

std::string_view stored_type_name(DType type) { return type_name(type == boolean ? u8 : type); }

Text literal(const Expr& constant) {
  const DType type = constant->type;
  const std::int64_t value = constant->value;
  if (type == f32 || type == f64) return real_literal(*as_real(constant), type);
  if (is_float(type)) {
    if (value == 0) return {fmt::format("{}()", type_name(type))};
    return cast(type, f32, real_literal(*as_real(constant), f32), false);
  }
  if (type == boolean) return {value != 0 ? "true" : "false"};
  if (is_wide_unsigned(type)) return {integer_text(type, value) + (type == u32 ? "u" : "ULL")};
  if (size_of(type) < 4) return converted(type_name(type), {std::to_string(value)});
  const bool is_short = value >= lowest_integer(i32) && value <= highest_integer(i32);
  const std::string_view suffix = is_short ? "" : "LL";
  if (value == lowest_integer(is_short ? i32 : i64))
    return {fmt::format("({}{} - 1)", value + 1, suffix)};
  return {fmt::format("{}{}", value, suffix), value < 0 ? Binding::product : Binding::tight};
}

RoughRange bounds_of(const Expr& expr, const std::function<RoughRange(const Expr&)>& operand) {
  RoughRange range = whole(expr->type);
  if (is_float(expr->type) || expr->type == boolean) return range;
  if (expr->op == Op::constant) return ir::rough_range(expr);
  if (expr->op == Op::size) return {0, static_cast<double>(ir::kMaxExtent)};
  if (expr->op == Op::cast) range = operand(expr[0]);
  if (expr->op == Op::where) {
    range = {std::min(operand(expr[1]).low, operand(expr[2]).low),
             std::max(operand(expr[1]).high, operand(expr[2]).high)};
  }
  if (is_integer_arithmetic(expr->op) && expr->operands.size() == 2)
    range = binary_bounds(expr, operand(expr[0]), operand(expr[1]));
  // Rounding could hide a small result of large operands.
  const bool is_vague = (expr->op == Op::add || expr->op == Op::sub) &&
                        std::max(-operand(expr[0]).low, operand(expr[0]).high) > 0x1p52 &&
                        std::max(-range.low, range.high) < 0x1p52;
  return range.fits(expr->type) && !is_vague ? range : whole(expr->type);
}

Text spell(const Expr& node, RoughRange bounds, Operands operands) {
  const Text& a = operands.front().text;
  const Text& b = operands.back().text;
  switch (node->op) {
    case Op::cast: return cast(node->type, node[0]->type, a, bounds.fits(i32));
    case Op::bitcast:
      // The text of an integer may have another type than its node.
      return converted(fmt::format("bit_cast<{}>", type_name(node->type)),
                       is_float(node[0]->type) ? a : converted(type_name(node[0]->type), a));
    case Op::popcount:
      return converted(type_name(node->type),
                       converted(size_of(node->type) == 8 ? "__popcll" : "__popc", a));
    case Op::random_bits:
      return call(fmt::format("random_bits<{}, {}>", type_name(node->type), node->value - 1),
                  operands);
    case Op::where:
      return {fmt::format("{} ? {} : {}", a.within(Binding::sum),
                          operands[1].text.within(Binding::sum), b.within(Binding::sum)),
              Binding::loose};
    case Op::less: return infix(a, "<", b, Binding::loose);
    case Op::less_equal: return infix(a, "<=", b, Binding::loose);
    case Op::equal: return infix(a, "==", b, Binding::loose);
    case Op::not_equal: return infix(a, "!=", b, Binding::loose);
    case Op::logical_and: return infix(a, "&&", b, Binding::loose);
    case Op::logical_or: return infix(a, "||", b, Binding::loose);
    case Op::logical_not: return prefix('!', a);
    default: break;
  }
  if (is_float(node->type)) return float_operation(node, operands);
  if (is_wide_unsigned(node->type)) return unsigned_operation(node, operands);
  const bool is_short = node->type == i32 || bounds.fits(i32);
  const bool all_short = is_short && std::ranges::all_of(operands, [](const Operand& operand) {
                           return operand.bounds.fits(i32);
                         });
  const Text text =
      integer_operation(node, all_short ? "int" : "i64", may_wrap(bounds, node->type), operands);
  return is_short && !all_short ? converted("int", text) : text;
}

}  // namespace kiln::cuda::codegen
