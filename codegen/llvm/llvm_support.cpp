#include "codegen/llvm/llvm_support.h"

#include <llvm-c/Core.h>
#include <llvm-c/Support.h>
#include <llvm-c/Target.h>

#include <array>
#include <mutex>

#include "support/memory.h"

namespace kiln::cpu {

void require_memory(std::size_t more_bytes) {
  constexpr std::size_t kAlways = std::size_t{32} << 20;
  require_headroom(kAlways + more_bytes, "run LLVM");
}

void start_llvm() {
  require_memory();
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    // The runtime of exported kernels has inline assembly.
    LLVMInitializeX86AsmParser();
    LLVMInitializeAArch64AsmParser();
    // Addresses arrive as a hoisted base, a multiple of the loop's counter and a constant. Strength
    // reduction finds nothing better, and is slow. The pass that splits copies aborts the process
    // in LLVM 19, if it meets a masked access whose mask was folded. This LLVM is private to Kiln.
    const std::array options = {"kiln", "-disable-lsr", "-x86-disable-avoid-SFB"};
    LLVMParseCommandLineOptions(options.size(), options.data(), "");
  });
}

std::string take_message(char* message) {
  const Owned<char*, LLVMDisposeMessage> owner(message);
  return message != nullptr ? message : "";
}

std::string take_error(LLVMErrorRef error) {
  const Owned<char*, LLVMDisposeErrorMessage> message(LLVMGetErrorMessage(error));
  return message.get();
}

}  // namespace kiln::cpu
