// The back end for NVIDIA's GPUs. It writes CUDA C++, and has NVRTC compile that. Its object code
// is a packed Object.
#pragma once

#include "codegen/backend.h"

namespace kiln::codegen {

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(const targets::Gpu& gpu) : gpu_(gpu) {}

  [[nodiscard]] targets::Machine machine(int threads) const override;
  [[nodiscard]] std::string signature() const override;
  [[nodiscard]] ObjectCode emit(const tile::Module& module) const override;
  [[nodiscard]] Listing listing(const tile::Module& module,
                                std::span<const std::int64_t> sizes) const override;
  [[nodiscard]] Inspection inspect(const tile::Module& module,
                                   std::span<const std::int64_t> sizes) const override;

 private:
  targets::Gpu gpu_;
};

}  // namespace kiln::codegen
