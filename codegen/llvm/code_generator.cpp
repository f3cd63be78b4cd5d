#include "codegen/llvm/code_generator.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "support/delay_fork.h"
#include "support/fail.h"

namespace kiln::cpu {

namespace {

std::size_t working_bytes(LLVMModuleRef module) {
  constexpr std::size_t kForEachInstruction = 1024;
  std::size_t bytes = 0;
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function != nullptr;
       function = LLVMGetNextFunction(function)) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block != nullptr;
         block = LLVMGetNextBasicBlock(block)) {
      for (LLVMValueRef at = LLVMGetFirstInstruction(block); at != nullptr;
           at = LLVMGetNextInstruction(at))
        bytes += kForEachInstruction;
    }
  }
  return bytes;
}

}  // namespace

CodeGenerator::CodeGenerator(const Target& target) : triple_(target.triple) {
  start_llvm();
  LLVMTargetRef back_end = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(triple_.c_str(), &back_end, &message) != 0) {
    fail(ErrorCode::device, "LLVM cannot compile for {}: {}", triple_, take_message(message));
  }
  machine_.reset(LLVMCreateTargetMachine(back_end, triple_.c_str(), target.processor.c_str(),
                                         target.features.c_str(), LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelSmall));
}

void CodeGenerator::optimise(LLVMModuleRef module, const char* passes) const {
  require_memory(working_bytes(module));
  const DelayFork delay;
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(
      LLVMCreateTargetDataLayout(machine_.get()));
  LLVMSetTarget(module, triple_.c_str());
  LLVMSetModuleDataLayout(module, layout.get());

  char* message = nullptr;
  const bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message) != 0;
  const std::string problems = take_message(message);
  if (broken) internal_error("invalid LLVM IR: " + problems);

  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module, passes, machine_.get(), options.get())) {
    internal_error(take_error(error));
  }
}

std::string CodeGenerator::object(LLVMModuleRef module) const {
  return emit(module, LLVMObjectFile);
}

std::string CodeGenerator::assembly(LLVMModuleRef module) const {
  const Owned<LLVMModuleRef, LLVMDisposeModule> copy(LLVMCloneModule(module));
  return emit(copy.get(), LLVMAssemblyFile);
}

std::string CodeGenerator::emit(LLVMModuleRef module, LLVMCodeGenFileType kind) const {
  require_memory(working_bytes(module));
  const DelayFork delay;
  char* message = nullptr;
  LLVMMemoryBufferRef bytes = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), module, kind, &message, &bytes) != 0) {
    internal_error(take_message(message));
  }
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> owner(bytes);
  return {LLVMGetBufferStart(bytes), LLVMGetBufferSize(bytes)};
}

}  // namespace kiln::cpu
