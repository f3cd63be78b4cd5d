// cast(), between any two types.
#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

// f32 and f16 differ by this much in their exponents' biases and their fractions' lengths.
constexpr int kExtraBias = 127 - 15;
constexpr int kExtraFraction = 23 - 10;

LLVMTypeRef half_type(Value model) {
  LLVMTypeRef half = LLVMHalfTypeInContext(model.builder->state().context.get());
  return model.lanes == 1 ? half : LLVMVectorType(half, model.lanes);
}

/// Drops the low bits of an integer, rounding to nearest even.
Value shift_rounding(Value bits, int count) {
  return (bits + ((bits >> count) & 1) + integer_like(bits, (1 << (count - 1)) - 1)) >> count;
}

Value widen_f16(Value a) {
  const Builder::State& state = a.builder->state();
  if (state.has_f16) {
    return convert(LLVMFPExt, f32,
                   like(a, LLVMBuildBitCast(state.code(), a.raw, half_type(a), "")));
  }
  const Value bits = convert(LLVMZExt, i32, a);
  const Value magnitude = bits & 0x7fff;
  const Value normal = (magnitude << kExtraFraction) + (kExtraBias << 23);
  const Value denormal = bits_of(cast(f32, magnitude) * 0x1p-24);
  const Value finite = where(magnitude < 0x0400, denormal, normal);
  return reinterpret(
      f32, where(magnitude < 0x7c00, finite, normal | 0x7f800000) | ((bits & 0x8000) << 16));
}

Value round_to_f16(Value a) {
  const Builder::State& state = a.builder->state();
  if (state.has_f16) {
    return reinterpret(f16, like(a, LLVMBuildFPTrunc(state.code(), a.raw, half_type(a), "")));
  }
  const Value magnitude = min(abs(a), 0x1p16);
  const Value normal = shift_rounding(bits_of(magnitude) - (kExtraBias << 23), kExtraFraction);
  // Floats just above 0.5 are as far apart as f16's denormals, so the addition does the rounding.
  const Value denormal = bits_of(magnitude + 0.5) - bits_of(real_like(a, 0.5));
  const Value bits = where(is_nan(a), 0x7e00, where(magnitude < 0x1p-14, denormal, normal));
  return convert(LLVMTrunc, f16, bits | ((bits_of(a) >> 16) & 0x8000));
}

Value round_to_bf16(Value a) {
  // Rounding a NaN could carry out of its fraction, and cutting it could leave an infinity.
  const Value bits = bits_of(a);
  return convert(LLVMTrunc, bf16, where(is_nan(a), (bits >> 16) | 0x40, shift_rounding(bits, 16)));
}

// Rounding twice to nearest can be wrong, but not if the first rounding is to whichever neighbour
// is odd, and keeps two more bits than the second.

/// An f64 that rounds to any narrower float as `a` itself would.
Value odd_f64(Value a) {
  if (a.type != i64 && a.type != u64) return cast(f64, a);
  const Value odd = (a | ((a & 0x7ff) + 0x7ff)) & ~std::int64_t{0x7ff};
  const Value is_exact = a.type == u64 ? a < 0x1p53 : (a < 0x1p53) & (a > -0x1p53);
  return cast(f64, where(is_exact, a, odd));
}

/// An f32 that rounds to `narrow` as `a` itself would.
Value odd_f32(Value a, DType narrow) {
  // An integer too long for an f32 overflows f16 anyway.
  if (a.type != f64 && (a.type == f32 || size_of(a.type) < 4 || narrow == f16)) return cast(f32, a);
  const Value exact = odd_f64(a);
  const Value nearest = cast(f32, exact);
  const Value back = cast(f64, nearest);
  const Value toward_zero = bits_of(nearest) - cast(i32, abs(exact) < abs(back));
  return reinterpret(f32, toward_zero | cast(i32, compare(LLVMRealONE, exact, back)));
}

/// LLVM's own saturating conversion goes lane by lane on x86.
Value float_to_integer(DType type, Value a) {
  const DType wide = arithmetic_type(type);
  const bool is_unsigned = is_wide_unsigned(type);
  const LLVMOpcode opcode = is_unsigned ? LLVMFPToUI : LLVMFPToSI;
  const Builder::State& state = a.builder->state();
  if (state.target.isa == Isa::neon && size_of(type) == size_of(a.type)) {
    LLVMValueRef saturate = state.intrinsic(is_unsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat",
                                            {state.type_of(type, a.lanes), LLVMTypeOf(a.raw)});
    return {a.builder, state.call(saturate, {a.raw}), type, a.lanes};
  }
  const auto lowest = static_cast<double>(lowest_integer(type));
  const auto highest = static_cast<double>(highest_number(type));
  const Value number = max(where(is_nan(a), 0, a), lowest == 0 ? -0.5 : lowest);
  if (size_of(type) < size_of(a.type)) {
    return cast(type, convert(opcode, wide, min(number, highest)));
  }
  // The highest integer is not a float, but the one after it is.
  const Value overflows = number >= highest + 1;
  return where(overflows, a.builder->integer(highest_integer(type), type),
               convert(opcode, type, where(overflows, 0, number)));
}

Value integer_to_integer(DType type, Value a) {
  if (a.type == boolean) return convert(LLVMZExt, type, a);
  if (size_of(type) == size_of(a.type)) return reinterpret(type, a);
  if (size_of(type) < size_of(a.type)) return convert(LLVMTrunc, type, a);
  return convert(lowest_integer(a.type) < 0 ? LLVMSExt : LLVMZExt, type, a);
}

}  // namespace

Value cast(DType type, Value a) {
  if (a.type == type) return a;
  if (a.type == f16) return cast(type, widen_f16(a));
  if (a.type == bf16) return cast(type, reinterpret(f32, convert(LLVMZExt, i32, a) << 16));
  if (type == f16) return round_to_f16(odd_f32(a, type));
  if (type == bf16) return round_to_bf16(odd_f32(a, type));
  if (type == boolean) return a != integer_like(a, 0);
  if (!is_float(type)) {
    return is_float(a.type) ? float_to_integer(type, a) : integer_to_integer(type, a);
  }
  if (is_float(a.type)) return convert(type == f64 ? LLVMFPExt : LLVMFPTrunc, type, a);
  if (a.type == boolean) return where(a, 1, a.builder->real(0, type));
  // LLVM 19 converts such a vector through f64, rounding to nearest twice.
  if (size_of(a.type) == 8 && type == f32 && a.lanes > 1 && a.builder->target().isa == Isa::neon) {
    return cast(f32, odd_f64(a));
  }
  return convert(is_wide_unsigned(a.type) ? LLVMUIToFP : LLVMSIToFP, type,
                 cast(arithmetic_type(a.type), a));
}

}  // namespace kiln::cpu
