#include "codegen/llvm/backend.h"

#include <fmt/core.h>
#include <llvm-c/Core.h>

#include "codegen/llvm/generate.h"

namespace kiln::codegen {

targets::Machine LlvmBackend::machine(int threads) const {
  return cpu::machine_of(target_, threads);
}

std::string LlvmBackend::signature() const {
  // Two cores with the same features and caches still get their instructions in different orders.
  return fmt::format("{} {} {} {} {} llvm {} for {}", target_.triple, target_.processor,
                     target_.features, target_.l1_bytes, target_.l2_bytes, llvm_version(),
                     target_.tuning);
}

ObjectCode LlvmBackend::emit(const tile::Module& module) const {
  return cpu::generate(module, target_, cpu::Output::object);
}

Listing LlvmBackend::listing(const tile::Module& module,
                             std::span<const std::int64_t> /*sizes*/) const {
  return {cpu::generate(module, target_, cpu::Output::llvm)};
}

Inspection LlvmBackend::inspect(const tile::Module& module,
                                std::span<const std::int64_t> sizes) const {
  return {listing(module, sizes), cpu::generate(module, target_, cpu::Output::assembly)};
}

std::string llvm_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

}  // namespace kiln::codegen
