// Pairs of 16-bit integers in 32-bit lanes.
#include "jit/cpu/builder_state.h"
#include "jit/cpu/instructions.h"

namespace kiln::cpu {

Value regrouped(DType type, Value a) {
  const Builder::State& state = a.builder->state();
  const auto lanes = static_cast<int>(a.lanes * size_of(a.type) / size_of(type));
  return {a.builder, LLVMBuildBitCast(state.code(), a.raw, state.type_of(type, lanes), ""), type,
          lanes};
}

Value pair(Value low, Value high) { return (low & 0xFFFF) | (high << 16); }

// LLVM fuses this with the addition that follows, on a chip that has an instruction for both.
Value dot(Value a, Value b) {
  match(a, b);
  Builder& builder = *a.builder;
  const int bytes = 4 * a.lanes;
  if (builder.target().isa == Isa::neon || bytes < 16 || bytes > builder.target().vector_bytes)
    return ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16);
  LLVMValueRef multiply = builder.state().intrinsic(bytes == 16   ? "llvm.x86.sse2.pmadd.wd"
                                                    : bytes == 32 ? "llvm.x86.avx2.pmadd.wd"
                                                                  : "llvm.x86.avx512.pmaddw.d.512",
                                                    {});
  return like(a, builder.state().call(multiply, {regrouped(i16, a).raw, regrouped(i16, b).raw}));
}

}  // namespace kiln::cpu
