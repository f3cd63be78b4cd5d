// Ownership and start-up for LLVM's C API.
#pragma once

#include <llvm-c/Error.h>

#include <memory>
#include <string>
#include <type_traits>

namespace kiln::cpu {

template <auto Dispose>
struct Disposer {
  void operator()(auto* object) const { Dispose(object); }
};

/// Owns one of LLVM's handles, as in `Owned<LLVMModuleRef, LLVMDisposeModule>`.
template <typename Handle, auto Dispose>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Disposer<Dispose>>;

/// Registers the x86 and AArch64 back ends, once.
void start_llvm();

/// The text of a message, which may be null, or of an error. Both are freed.
std::string take_message(char* message);
std::string take_error(LLVMErrorRef error);

/// LLVM cannot survive a failed allocation, so each piece of its work starts with this, which
/// throws if memory is nearly gone.
void require_memory(std::size_t more_bytes = 0);

}  // namespace kiln::cpu
