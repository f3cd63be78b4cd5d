// apply(), and the operations that take only a few instructions.
#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "codegen/llvm/philox.h"
#include "codegen/llvm/vector_math.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

using ir::Op;

/// max(a, b) with LLVMRealOGT, and min(a, b) with LLVMRealOLT. x86 has `a > b ? a : b` as one
/// instruction, which is the whole operation unless `a` may be NaN.
Value float_extreme(LLVMRealPredicate beats, Value a, Value b) {
  const auto ordinary = [](Value value) { return !std::isnan(constant_real(value).value_or(NAN)); };
  // Equal operands are told apart only by the sign of a zero.
  if (ordinary(b) && constant_real(b) != 0) std::swap(a, b);
  if (ordinary(a) && constant_real(a) != 0 && a.builder->target().isa == Isa::neon) {
    return intrinsic(beats == LLVMRealOGT ? "llvm.maximum" : "llvm.minimum", {a, b});
  }
  if (ordinary(a)) return where(compare(beats, a, b), a, b);
  if (ordinary(b))
    return where(compare(beats == LLVMRealOGT ? LLVMRealUGT : LLVMRealULT, a, b), a, b);
  return where(is_nan(a), a, where(compare(beats, a, b), a, b));
}

Value round_to_whole(Op op, Value a) {
  if (a.builder->state().has_rounding) {
    if (op == Op::round) return intrinsic("llvm.roundeven", {a});
    return intrinsic(fmt::format("llvm.{}", name_of(op)), {a});
  }
  if (op == Op::trunc) return copy_sign(round_to_whole(Op::floor, abs(a)), a);
  // From here on floats are whole, so adding this rounds a fraction away.
  const double whole = a.type == f32 ? 0x1p23 : 0x1p52;
  Value result = copy_sign(abs(a) + whole - whole, a);
  if (op == Op::floor) result = result - cast(a.type, a < result);
  if (op == Op::ceil) result = copy_sign(result + cast(a.type, result < a), a);
  return where(abs(a) < whole, result, a);
}

std::optional<int> exact_log2(Value divisor) {
  const std::int64_t value = constant_integer(divisor).value_or(0);
  if (value <= 0 || !std::has_single_bit(static_cast<std::uint64_t>(value))) return std::nullopt;
  return std::countr_zero(static_cast<std::uint64_t>(value));
}

/// For an i64 `a` of 0 or more, and a `divisor` that is no power of two. It takes the high half of
/// a product with the reciprocal, in pieces of 32 bits, since LLVM would take a vector apart.
Value divide_lanes(Value a, std::uint64_t divisor) {
  const int bits = static_cast<int>(std::bit_width(divisor));
  const auto reciprocal = static_cast<std::uint64_t>((__uint128_t{1} << (63 + bits)) / divisor + 1);
  constexpr std::int64_t kLow = 0xffffffff;
  const auto high = [](Value x) { return (x >> 32) & kLow; };
  const auto upper = static_cast<std::int64_t>(reciprocal >> 32);
  const auto lower = static_cast<std::int64_t>(reciprocal & kLow);
  const Value first = high(a) * lower + high((a & kLow) * lower);
  const Value second = (a & kLow) * upper + (first & kLow);
  return (high(a) * upper + high(first) + high(second)) >> (bits - 1);
}

Value unsigned_divide(Value a, Value b) {
  if (constant_integer(b).value_or(0) != 0) return binary(LLVMUDiv, a, b);
  const Value divisor = where(b == 0, 1, b);
  const bool through_f64 = a.type == u32 && std::max(a.lanes, b.lanes) > 1;
  return where(b == 0, 0,
               through_f64 ? convert(LLVMFPToUI, u32, cast(f64, a) / cast(f64, divisor))
                           : binary(LLVMUDiv, a, divisor));
}

Value floor_divide(Value a, Value b) {
  if (const auto count = exact_log2(b)) return a >> *count;
  if (is_wide_unsigned(a.type)) return unsigned_divide(a, b);
  if (const std::int64_t constant = constant_integer(b).value_or(0); constant > 0) {
    // For a negative a, floor(a / b) is ~(~a / b).
    const Value sign = a >> (static_cast<int>(8 * size_of(a.type)) - 1);
    if (a.type == i64 && a.lanes > 1) return divide_lanes(a ^ sign, constant) ^ sign;
    return binary(LLVMUDiv, a ^ sign, b) ^ sign;
  }
  // The processor may trap on 0 and -1, and for both the answer is a * b.
  const Value traps = (b == 0) | (b == -1);
  const Value divisor = where(traps, 1, b);
  // No vector unit divides integers, but an f64 quotient of i32s never rounds to a wrong whole.
  const bool through_f64 = a.type == i32 && std::max(a.lanes, b.lanes) > 1 && !constant_integer(b);
  const Value quotient = through_f64 ? convert(LLVMFPToSI, i32, cast(f64, a) / cast(f64, divisor))
                                     : binary(LLVMSDiv, a, divisor);
  const Value remainder = a - quotient * divisor;
  const Value rounded_up = (remainder != 0) & ((remainder ^ divisor) < 0);
  return where(traps, a * b, quotient - cast(a.type, rounded_up));
}

Value integer_modulo(Value a, Value b) {
  if (exact_log2(b)) return a & (b - 1);
  return where(b == 0, b, a - floor_divide(a, b) * b);
}

/// C's fmod, but for the sign of a zero.
Value float_remainder(Value a, Value b) {
  if (a.type == f64) return call_library("fmod", a, b);
  // In f64, a quotient of up to 28 bits is right, and its product with b is exact.
  const Value dividend = cast(f64, abs(a));
  const Value divisor = cast(f64, abs(b));
  const Value quotient = round_to_whole(Op::floor, dividend / divisor);
  const Value remainder = where(quotient == 0, dividend, dividend - quotient * divisor);
  return call_library_where(quotient >= 0x1p28, copy_sign(cast(f32, remainder), a), "fmod", a, b);
}

Value float_modulo(Value a, Value b) {
  const Value remainder = float_remainder(a, b);
  const Value shifted = where((remainder < 0) ^ (b < 0), remainder + b, remainder);
  return where(remainder == 0, copy_sign(remainder, b), shifted);
}

Value shift(LLVMOpcode opcode, Value a, Value count) {
  return binary(opcode, a, count & static_cast<std::int64_t>((8 * size_of(a.type)) - 1));
}

Value apply_unary(Op op, Value a) {
  switch (op) {
    case Op::neg: return -a;
    case Op::abs: return abs(a);
    case Op::bit_not:
    case Op::logical_not: return !a;
    case Op::popcount: return intrinsic("llvm.ctpop", {a});
    default: break;
  }
  expect(is_float(a.type), "a float operation was given an integer");
  switch (op) {
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: return round_to_whole(op, a);
    case Op::sqrt: return intrinsic("llvm.sqrt", {a});
    default: internal_error(fmt::format("{} is not a unary operation", ir::name_of(op)));
  }
}

Value apply_binary(Op op, Value a, Value b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::sub: return a - b;
    case Op::mul: return a * b;
    case Op::div: return a / b;
    case Op::mod: return is_float(a.type) ? float_modulo(a, b) : integer_modulo(a, b);
    case Op::min: return min(a, b);
    case Op::max: return max(a, b);
    case Op::copysign: return copy_sign(a, b);
    case Op::shift_left: return shift(LLVMShl, a, b);
    case Op::shift_right: return shift(is_wide_unsigned(a.type) ? LLVMLShr : LLVMAShr, a, b);
    case Op::bit_and:
    case Op::logical_and: return a & b;
    case Op::bit_or:
    case Op::logical_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    default: internal_error(fmt::format("{} is not a binary operation", ir::name_of(op)));
  }
}

/// Whether to emit the float or the integer form. A storage type fits neither.
bool in_floats(Value a) {
  if (a.type != arithmetic_type(a.type)) {
    internal_error(fmt::format("arithmetic on {} needs a cast", to_string(a.type)));
  }
  return is_float(a.type);
}

}  // namespace

Value apply(Op op, DType type, std::span<const Value> operands) {
  expect(is_elementwise(op) && std::ssize(operands) == traits(op).arity, "wrong operand count");
  if (op == Op::cast) return cast(type, operands[0]);
  if (op == Op::bitcast) return reinterpret(type, operands[0]);
  if (op == Op::random_bits) return random_bits(type, operands[0], operands[1], operands[2]);
  Value result;
  if (class_of(op) == ir::OpClass::math) {
    result = math_function(op, operands);
  } else if (operands.size() == 1) {
    result = apply_unary(op, operands[0]);
  } else if (operands.size() == 2) {
    result = apply_binary(op, operands[0], operands[1]);
  }
  if (op == Op::where) result = where(operands[0], operands[1], operands[2]);
  // Where there is no such instruction, LLVM calls the C library.
  if (op == Op::fma) result = intrinsic("llvm.fma", {operands[0], operands[1], operands[2]});
  expect(result.type == type, "an operation does not give the type that was asked for");
  return result;
}

Value multiply_add(Value a, Value b, Value c) {
  if (in_floats(a) && a.builder->state().has_fma) return intrinsic("llvm.fma", {a, b, c});
  return a * b + c;
}

Value where(Value condition, Value a, Value b) {
  expect(condition.type == boolean, "where() needs a bool");
  Builder& builder = *condition.builder;
  a = builder.broadcast(a, std::max(a.lanes, condition.lanes));
  match(a, b);
  if (const auto known = constant_integer(condition)) return *known != 0 ? a : b;
  condition = builder.broadcast(condition, a.lanes);
  return like(a, LLVMBuildSelect(builder.state().code(), condition.raw, a.raw, b.raw, ""));
}

Value min(Value a, Value b) {
  return in_floats(a) ? float_extreme(LLVMRealOLT, a, b) : where(a < b, a, b);
}

Value max(Value a, Value b) {
  return in_floats(a) ? float_extreme(LLVMRealOGT, a, b) : where(b < a, a, b);
}

Value operator+(Value a, Value b) { return binary(in_floats(a) ? LLVMFAdd : LLVMAdd, a, b); }
Value operator-(Value a, Value b) { return binary(in_floats(a) ? LLVMFSub : LLVMSub, a, b); }
Value operator*(Value a, Value b) { return binary(in_floats(a) ? LLVMFMul : LLVMMul, a, b); }

Value operator/(Value a, Value b) {
  return in_floats(a) ? binary(LLVMFDiv, a, b) : floor_divide(a, b);
}

Value operator<(Value a, Value b) {
  if (is_wide_unsigned(a.type)) return compare(LLVMIntULT, a, b);
  return in_floats(a) ? compare(LLVMRealOLT, a, b) : compare(LLVMIntSLT, a, b);
}

Value operator<=(Value a, Value b) {
  if (is_wide_unsigned(a.type)) return compare(LLVMIntULE, a, b);
  return in_floats(a) ? compare(LLVMRealOLE, a, b) : compare(LLVMIntSLE, a, b);
}

Value operator&(Value a, Value b) { return binary(LLVMAnd, a, b); }
Value operator|(Value a, Value b) { return binary(LLVMOr, a, b); }
Value operator!(Value a) {
  expect(a.raw != nullptr, "`!` emits code, and cannot ask whether a Value is nothing");
  return a ^ integer_like(a, -1);
}

}  // namespace kiln::cpu
