// The back end for CPUs. Its object code is an ELF file, as codegen/llvm/abi.h describes.
#pragma once

#include <utility>

#include "codegen/backend.h"
#include "targets/cpu.h"

namespace kiln::codegen {

class LlvmBackend final : public Backend {
 public:
  explicit LlvmBackend(cpu::Target target) : target_(std::move(target)) {}

  [[nodiscard]] const cpu::Target& target() const { return target_; }

  [[nodiscard]] targets::Machine machine(int threads) const override;
  [[nodiscard]] std::string signature() const override;
  [[nodiscard]] ObjectCode emit(const tile::Module& module) const override;
  [[nodiscard]] Listing listing(const tile::Module& module,
                                std::span<const std::int64_t> sizes) const override;
  [[nodiscard]] Inspection inspect(const tile::Module& module,
                                   std::span<const std::int64_t> sizes) const override;

 private:
  cpu::Target target_;
};

/// LLVM's version, as it is linked.
std::string llvm_version();

}  // namespace kiln::codegen
