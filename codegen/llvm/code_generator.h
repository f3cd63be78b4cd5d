// From a module of LLVM IR to machine code.
#pragma once

#include <llvm-c/TargetMachine.h>

#include <string>

#include "codegen/llvm/llvm_support.h"
#include "targets/cpu.h"

namespace kiln::cpu {

/// Its code is position-independent.
class CodeGenerator {
 public:
  explicit CodeGenerator(const Target& target);

  /// Makes `module` one for the target, verifies it, and runs a list of passes as `opt` spells it.
  void optimise(LLVMModuleRef module, const char* passes) const;

  /// Of an optimised module. The first changes it.
  [[nodiscard]] std::string object(LLVMModuleRef module) const;
  [[nodiscard]] std::string assembly(LLVMModuleRef module) const;

 private:
  [[nodiscard]] std::string emit(LLVMModuleRef module, LLVMCodeGenFileType kind) const;

  std::string triple_;
  Owned<LLVMTargetMachineRef, LLVMDisposeTargetMachine> machine_;
};

}  // namespace kiln::cpu
