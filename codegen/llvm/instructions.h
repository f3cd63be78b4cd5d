// Single instructions on Values, and the notation in which casts, arithmetic and math are written.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

/// `raw`, with the type and lanes of `model`.
inline Value like(Value model, LLVMValueRef raw) {
  return {model.builder, raw, model.type, model.lanes};
}

/// Constants with the type of `model`.
inline Value real_like(Value model, double value) { return model.builder->real(value, model.type); }
inline Value integer_like(Value model, std::int64_t value) {
  return model.builder->integer(value, model.type);
}

/// The value of a constant whose lanes are all equal. An integer's sign bit is extended.
std::optional<std::int64_t> constant_integer(Value value);
std::optional<double> constant_real(Value value);

/// Broadcasts whichever is a scalar. The types must be equal.
void match(Value& a, Value& b);

// These have LLVM's meaning, poison and traps included.
Value binary(LLVMOpcode opcode, Value a, Value b);
Value convert(LLVMOpcode opcode, DType type, Value a);
Value compare(LLVMIntPredicate predicate, Value a, Value b);
Value compare(LLVMRealPredicate predicate, Value a, Value b);
/// An intrinsic whose operands and result have one type.
Value intrinsic(std::string_view name, std::initializer_list<Value> operands);

/// The same bits as another type of equal size.
Value reinterpret(DType type, Value a);
/// The bits of an f32 or f64 as an i32 or i64.
Value bits_of(Value a);

/// Some neighbouring lanes of a vector, and two of equal length end to end.
Value slice(Value a, int first, int lanes);
Value join(Value a, Value b);

/// A vector's bits as lanes of another width, the low bits first.
Value regrouped(DType type, Value a);
/// Op::pack_lanes, and Op::dot added to `sum`.
Value pack_lanes(std::span<const Value> parts);
Value dot(Value a, Value b, int terms, Value sum);

/// Elsewhere LLVM would expand a masked access into a branch for each lane.
bool has_masked_access(const Target& target, DType type);

Value abs(Value a);
Value copy_sign(Value magnitude, Value sign);
Value is_nan(Value a);
Value operator-(Value a);
Value operator^(Value a, Value b);
Value operator<<(Value a, int count);
/// Extends the sign, unless the type is u32 or u64.
Value operator>>(Value a, int count);
Value operator==(Value a, Value b);
Value operator!=(Value a, Value b);

// A number takes the type of the value that it meets.
inline Value operator+(Value a, double b) { return a + real_like(a, b); }
inline Value operator-(Value a, double b) { return a - real_like(a, b); }
inline Value operator-(double a, Value b) { return real_like(b, a) - b; }
inline Value operator*(Value a, double b) { return a * real_like(a, b); }
inline Value operator/(double a, Value b) { return real_like(b, a) / b; }
inline Value operator<(Value a, double b) { return a < real_like(a, b); }
inline Value operator>(Value a, double b) { return real_like(a, b) < a; }
inline Value operator>=(Value a, double b) { return real_like(a, b) <= a; }
inline Value operator==(Value a, double b) { return a == real_like(a, b); }
inline Value operator!=(Value a, double b) { return a != real_like(a, b); }
inline Value operator&(Value a, std::int64_t b) { return a & integer_like(a, b); }
inline Value operator|(Value a, std::int64_t b) { return a | integer_like(a, b); }
inline Value min(Value a, double b) { return min(a, real_like(a, b)); }
inline Value max(Value a, double b) { return max(a, real_like(a, b)); }
inline Value clamp(Value a, double low, double high) { return min(max(a, low), high); }
inline Value where(Value condition, double a, Value b) {
  return where(condition, real_like(b, a), b);
}
inline Value multiply_add(Value a, double b, Value c) {
  return multiply_add(a, real_like(a, b), c);
}
inline Value multiply_add(Value a, double b, double c) {
  return multiply_add(a, b, real_like(a, c));
}

/// One of two buffers in the current function's frame, each with room for any vector. Their
/// contents last only within one operation.
Pointer scratch(Builder& builder, int which);

/// Calls the C library's function of one or two floats for each lane, in a loop that the whole
/// module shares. `name` is that of the f64 function, and the loader must know it.
Value call_library(std::string_view name, Value a, Value b = {});

/// `usual`, but for the lanes in `unusual`, which get call_library() off the hot path.
Value call_library_where(Value unusual, Value usual, std::string_view name, Value a, Value b = {});

}  // namespace kiln::cpu
