#include "codegen/cuda/backend.h"

#include <fmt/core.h>

#include "codegen/cuda/object.h"
#include "codegen/cuda/usage.h"

namespace kiln::codegen {
namespace {

std::vector<KernelLaunch> evaluated(const std::vector<cuda::Launch>& launches,
                                    std::span<const std::int64_t> sizes) {
  std::vector<KernelLaunch> result;
  result.reserve(launches.size());
  for (const cuda::Launch& launch : launches) {
    result.push_back({.function = launch.function,
                      .blocks = cuda::count(launch.blocks, sizes),
                      .threads = launch.threads,
                      .shared_bytes = launch.shared_bytes});
  }
  return result;
}

Listing listing_of(const cuda::Generated& generated, std::span<const std::int64_t> sizes) {
  std::int64_t constant_bytes = 0;
  for (const ir::Expr& bytes : generated.constant_bytes)
    constant_bytes += cuda::count(bytes, sizes);
  return {generated.source,
          LaunchSequence{.binding = evaluated(generated.binding, sizes),
                         .call = evaluated(generated.call, sizes),
                         .workspace_bytes = cuda::count(generated.workspace_bytes, sizes),
                         .constant_bytes = constant_bytes}};
}

}  // namespace

targets::Machine CudaBackend::machine(int /*threads*/) const { return {.gpu = gpu_}; }

std::string CudaBackend::signature() const {
  // This stops compiling if a field is added, which the signature must then cover.
  const auto& [capability, multiprocessors, shared_bytes, tf32, warpgroups] = gpu_;
  return fmt::format("sm_{} {} {} tf32 {} warpgroups {} nvrtc {}", capability, multiprocessors,
                     shared_bytes, tf32, warpgroups, cuda::nvrtc_version());
}

ObjectCode CudaBackend::emit(const tile::Module& module) const {
  return cuda::pack(cuda::build_object(module, gpu_));
}

Listing CudaBackend::listing(const tile::Module& module,
                             std::span<const std::int64_t> sizes) const {
  return listing_of(cuda::generate(module, gpu_), sizes);
}

Inspection CudaBackend::inspect(const tile::Module& module,
                                std::span<const std::int64_t> sizes) const {
  const cuda::Object object = cuda::build_object(module, gpu_);
  return {listing_of(object.generated, sizes), object.binary.ptx, cuda::usage_of(object, sizes)};
}

}  // namespace kiln::codegen
