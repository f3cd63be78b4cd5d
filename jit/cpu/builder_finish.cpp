// From a finished module to machine code.
#include <llvm-c/Analysis.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include "jit/cpu/builder_state.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::cpu {
namespace {

using Machine = Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine>;

// The code arrives vectorised and unrolled, so these only tidy it. Two usual passes are left out.
// instcombine is slow, and moves arithmetic into f16, which most chips then do lane by lane. sroa
// would turn the idle lanes of a stack buffer into undefined values, which can spread.
constexpr const char* kPasses =
    "function(mem2reg,early-cse,simplifycfg,loop-mssa(licm),early-cse,adce,simplifycfg)";

Machine machine_for(const Target& target) {
  start_llvm();
  LLVMTargetRef back_end = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(target.triple.c_str(), &back_end, &message) != 0) {
    fail(ErrorCode::device, "LLVM cannot compile for {}: {}", target.triple, take_message(message));
  }
  return Machine(LLVMCreateTargetMachine(back_end, target.triple.c_str(), target.processor.c_str(),
                                         target.features.c_str(), LLVMCodeGenLevelDefault,
                                         LLVMRelocPIC, LLVMCodeModelSmall));
}

void verify(LLVMModuleRef module) {
  char* message = nullptr;
  const bool broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &message) != 0;
  const std::string problems = take_message(message);
  if (broken) internal_error("invalid LLVM IR: " + problems);
}

void optimise(LLVMModuleRef module, const Machine& machine) {
  const Owned<LLVMPassBuilderOptionsRef, LLVMDisposePassBuilderOptions> options(
      LLVMCreatePassBuilderOptions());
  if (LLVMErrorRef error = LLVMRunPasses(module, kPasses, machine.get(), options.get())) {
    internal_error(take_error(error));
  }
}

/// Changes the module.
std::string compile(LLVMModuleRef module, const Machine& machine, LLVMCodeGenFileType kind) {
  char* message = nullptr;
  LLVMMemoryBufferRef bytes = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine.get(), module, kind, &message, &bytes) != 0) {
    internal_error(take_message(message));
  }
  const Owned<LLVMMemoryBufferRef, LLVMDisposeMemoryBuffer> owner(bytes);
  return {LLVMGetBufferStart(bytes), LLVMGetBufferSize(bytes)};
}

}  // namespace

std::string Builder::finish(Output output) {
  LLVMModuleRef module = state_->module.get();
  const Machine machine = machine_for(target());
  const Owned<LLVMTargetDataRef, LLVMDisposeTargetData> layout(
      LLVMCreateTargetDataLayout(machine.get()));
  LLVMSetTarget(module, target().triple.c_str());
  LLVMSetModuleDataLayout(module, layout.get());
  verify(module);
  optimise(module, machine);

  const auto text = [&] { return take_message(LLVMPrintModuleToString(module)); };
  const auto assembly = [&] {
    const Owned<LLVMModuleRef, LLVMDisposeModule> copy(LLVMCloneModule(module));
    return compile(copy.get(), machine, LLVMAssemblyFile);
  };
  dump("llvm", text);
  dump("asm", assembly);
  if (output == Output::llvm) return text();
  if (output == Output::assembly) return assembly();
  return compile(module, machine, LLVMObjectFile);
}

}  // namespace kiln::cpu
