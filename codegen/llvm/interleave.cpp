#include "codegen/llvm/interleave.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "codegen/llvm/builder_state.h"

namespace kiln::cpu {
namespace {

// The core overlaps shorter chains by itself, and their stores are better left in order.
constexpr std::size_t kShortestChain = 12;

using Instructions = std::vector<LLVMValueRef>;

bool is_vector(LLVMValueRef value) {
  return LLVMGetTypeKind(LLVMTypeOf(value)) == LLVMVectorTypeKind;
}

bool may_move(LLVMValueRef instruction) {
  if (LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMVoidTypeKind) return false;
  return LLVMIsACallInst(instruction) == nullptr || LLVMIsAIntrinsicInst(instruction) != nullptr;
}

// Loads, addresses and broadcasts take no turns. They come just before their first use.
bool takes_a_turn(LLVMValueRef instruction) {
  const LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
  return is_vector(instruction) && opcode != LLVMLoad && opcode != LLVMInsertElement &&
         opcode != LLVMShuffleVector;
}

class Reorderer {
 public:
  Reorderer(LLVMBuilderRef code, const Instructions& all)
      : code_(code), waiting_(all.begin(), all.end()) {}

  void move_to_end(LLVMValueRef instruction) {
    if (waiting_.erase(instruction) == 0) return;
    for (int n = 0; n < LLVMGetNumOperands(instruction); ++n)
      move_to_end(LLVMGetOperand(instruction, n));
    LLVMInstructionRemoveFromParent(instruction);
    LLVMInsertIntoBuilder(code_, instruction);
  }

 private:
  LLVMBuilderRef code_;
  std::unordered_set<LLVMValueRef> waiting_;
};

}  // namespace

void interleave(Builder& builder, int count, const std::function<void(int)>& emit) {
  LLVMBuilderRef code = builder.state().code();
  LLVMBasicBlockRef block = LLVMGetInsertBlock(code);
  Instructions all;
  std::vector<Instructions> chains(count);
  std::size_t longest = 0;
  for (int n = 0; n < count; ++n) {
    LLVMValueRef last = LLVMGetLastInstruction(block);
    emit(n);
    for (LLVMValueRef at = last ? LLVMGetNextInstruction(last) : LLVMGetFirstInstruction(block);
         at != nullptr; at = LLVMGetNextInstruction(at)) {
      all.push_back(at);
      if (takes_a_turn(at)) chains[n].push_back(at);
    }
    longest = std::max(longest, chains[n].size());
  }
  if (count == 1 || longest < kShortestChain || LLVMGetInsertBlock(code) != block ||
      !std::ranges::all_of(all, may_move))
    return;

  // They end together, since the first chain also holds what the others share with it.
  Reorderer reorderer(code, all);
  for (std::size_t left = longest; left > 0; --left) {
    for (const Instructions& chain : chains) {
      if (left <= chain.size()) reorderer.move_to_end(chain[chain.size() - left]);
    }
  }
  for (LLVMValueRef instruction : all) reorderer.move_to_end(instruction);
}

}  // namespace kiln::cpu
