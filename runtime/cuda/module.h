// Compiled code, loaded on a GPU.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "codegen/cuda/nvrtc.h"
#include "runtime/cuda/driver.h"

namespace kiln::cuda {

class Module {
 public:
  /// Loads the CUBIN, or the PTX if the driver says that the GPU cannot run that.
  Module(int gpu, const Binary& binary);

  /// A kernel that may be launched with this much dynamic shared memory. It lives as the module
  /// does.
  [[nodiscard]] FunctionHandle function(const std::string& name, std::int64_t shared_bytes) const;

 private:
  int gpu_;
  std::shared_ptr<ModuleTag> module_;
};

/// In the scope of the function's GPU. The parameters are copied before this returns.
void enqueue(const KernelNode& kernel, Stream stream);

}  // namespace kiln::cuda
