#include "runtime/cuda/module.h"

#include "runtime/cuda/allocator.h"
#include "runtime/cuda/gpu.h"

namespace kiln::cuda {

Module::Module(int gpu, const Binary& binary) : gpu_(gpu) {
  const Scope scope(gpu);
  release_retired(gpu);
  ModuleHandle module = nullptr;
  if (!driver().load_module.unless(Status::no_binary_for_gpu, &module, binary.cubin.data())) {
    driver().load_module(&module, binary.ptx.c_str());
  }
  module_ = own_module(gpu, module);
}

FunctionHandle Module::function(const std::string& name, std::int64_t shared_bytes) const {
  const Scope scope(gpu_);
  FunctionHandle function = nullptr;
  driver().find_function(&function, module_.get(), name.c_str());
  // The 48 KB that need no opting into count static memory too, so any amount may pass them.
  if (shared_bytes > 0) {
    driver().set_function_attribute(function, kFunctionMaxDynamicShared,
                                    static_cast<int>(shared_bytes));
  }
  return function;
}

void enqueue(const KernelNode& kernel, Stream stream) {
  const auto [blocks_x, blocks_y, blocks_z] = kernel.grid;
  const auto [threads_x, threads_y, threads_z] = kernel.block;
  driver().launch(kernel.function, blocks_x, blocks_y, blocks_z, threads_x, threads_y, threads_z,
                  kernel.shared_bytes, stream, kernel.parameters, nullptr);
}

}  // namespace kiln::cuda
