#include "codegen/llvm/lane_order.h"

#include <vector>

#include "codegen/llvm/instructions.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

bool has_dear_swaps(Value value) {
  return value.builder->target().isa == Isa::avx2 && size_of(value.type) >= 4 &&
         value.lanes * size_of(value.type) == 32;
}

/// Where a lane goes when the middle quarters change places, and so also where it comes from.
int swapped(int lane, int lanes) {
  const int quarter = lanes / 4;
  if (lane < quarter || lane >= 3 * quarter) return lane;
  return lane < 2 * quarter ? lane + quarter : lane - quarter;
}

Value swap_quarters(Value value) {
  std::vector<int> picks(value.lanes);
  for (int lane = 0; lane < value.lanes; ++lane) picks[lane] = swapped(lane, value.lanes);
  return value.builder->shuffle(value, {}, picks);
}

/// The vector of which `value` is swap_quarters(), if there is one.
Value unswapped(Value value) {
  if (!has_dear_swaps(value) || LLVMIsAShuffleVectorInst(value.raw) == nullptr) return {};
  LLVMValueRef source = LLVMGetOperand(value.raw, 0);
  if (LLVMTypeOf(source) != LLVMTypeOf(value.raw)) return {};
  for (int lane = 0; lane < value.lanes; ++lane) {
    if (LLVMGetMaskValue(value.raw, lane) != swapped(lane, value.lanes)) return {};
  }
  return like(value, source);
}

}  // namespace

Value pick_lanes(Value a, Value b, std::span<const int> picks) {
  const int lanes = a.lanes;
  bool needs_swap = b && has_dear_swaps(a) && std::ssize(picks) == lanes;
  std::vector<int> within_halves(lanes);
  for (int lane = 0; lane < lanes && needs_swap; ++lane) {
    const int pick = within_halves[lane] = picks[swapped(lane, lanes)];
    needs_swap = pick >= 0 && (pick % lanes < lanes / 2) == (lane < lanes / 2);
  }
  return needs_swap ? swap_quarters(a.builder->shuffle(a, b, within_halves))
                    : a.builder->shuffle(a, b, picks);
}

Value before_any_swap(std::span<const Value> operands,
                      const std::function<Value(std::span<const Value>)>& operation) {
  std::vector<Value> plain;
  bool has_vectors = false;
  for (const Value& operand : operands) {
    plain.push_back(operand.lanes == 1 ? operand : unswapped(operand));
    if (plain.back().raw == nullptr) return operation(operands);
    has_vectors |= operand.lanes > 1;
  }
  if (!has_vectors) return operation(operands);
  const Value result = operation(plain);
  return result.lanes == 1 ? result : swap_quarters(result);
}

}  // namespace kiln::cpu
