// Two 16-bit integers, or four bytes, packed into each 32-bit lane, and their dot products.
#include <fmt/core.h>

#include "codegen/llvm/builder_state.h"
#include "codegen/llvm/instructions.h"
#include "targets/matrix_instructions.h"

namespace kiln::cpu {
namespace {

Value dot_by_parts(Value a, Value b, int terms, Value sum) {
  const int bits = 32 / terms;
  for (int n = 0; n < terms; ++n) {
    const auto part = [&](Value whole) { return (whole << (32 - (n + 1) * bits)) >> (32 - bits); };
    sum = sum + (terms == 4 ? part(a) & 0xFF : part(a)) * part(b);
  }
  return sum;
}

// Versions of LLVM differ in whether these take their operands as words or as parts.
Value call_on_bits(std::string_view name, std::initializer_list<Value> operands) {
  const Builder::State& state = operands.begin()->builder->state();
  LLVMValueRef function = state.intrinsic(name, {});
  std::vector<LLVMValueRef> arguments;
  for (const Value& operand : operands) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetParam(function, arguments.size()));
    arguments.push_back(LLVMBuildBitCast(state.code(), operand.raw, type, ""));
  }
  return like(*operands.begin(), state.call(function, arguments));
}

}  // namespace

Value regrouped(DType type, Value a) {
  const Builder::State& state = a.builder->state();
  const auto lanes = static_cast<int>(a.lanes * size_of(a.type) / size_of(type));
  return {a.builder, LLVMBuildBitCast(state.code(), a.raw, state.type_of(type, lanes), ""), type,
          lanes};
}

Value pack_lanes(std::span<const Value> parts) {
  const int bits = 32 / static_cast<int>(parts.size());
  Value whole = parts.back() << (32 - bits);
  for (int n = 0; n + 1 < std::ssize(parts); ++n)
    whole = whole | ((parts[n] & ((1 << bits) - 1)) << (n * bits));
  return whole;
}

Value dot(Value a, Value b, int terms, Value sum) {
  match(a, sum);
  match(a, b);
  match(a, sum);
  const Target& target = a.builder->target();
  const int bytes = 4 * a.lanes;
  if (bytes < 16 || bytes > target.vector_bytes ||
      find_instruction(target, targets::MatrixInstruction::Family::dot, terms) == nullptr)
    return dot_by_parts(a, b, terms, sum);
  if (terms == 4)
    return call_on_bits(fmt::format("llvm.x86.avx512.vpdpbusd.{}", 8 * bytes), {sum, a, b});
  // LLVM fuses this with the addition, on a chip that has an instruction for both.
  return sum + call_on_bits(bytes == 16   ? "llvm.x86.sse2.pmadd.wd"
                            : bytes == 32 ? "llvm.x86.avx2.pmadd.wd"
                                          : "llvm.x86.avx512.pmaddw.d.512",
                            {a, b});
}

}  // namespace kiln::cpu
