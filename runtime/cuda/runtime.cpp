#include "runtime/cuda/runtime.h"

#include <algorithm>

#include "codegen/cuda/backend.h"
#include "codegen/cuda/driver_library.h"
#include "codegen/cuda/nvrtc.h"
#include "runtime/cuda/allocator.h"
#include "runtime/cuda/executable.h"
#include "runtime/cuda/faults.h"
#include "runtime/cuda/fence.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/transfer.h"
#include "runtime/cuda/workspaces.h"
#include "support/fail.h"
#include "targets/cuda.h"

namespace kiln::cuda {
namespace {

bool is_own_target(std::string_view name) { return name.empty() || name == "host"; }

runtime::Target make_target(Device device, targets::Gpu gpu, const std::string& chip, bool tf32) {
  gpu.tf32 = tf32;
  return {device, std::make_shared<codegen::CudaBackend>(gpu), tf32 ? chip + " tf32" : chip};
}

/// Code for an architecture runs on any GPU that is at least as new. `wanted` is nothing for the
/// GPU's own.
runtime::Target target_on(Device device, const std::optional<targets::Gpu>& wanted, bool tf32) {
  const Properties own = properties(device.ordinal());
  const int oldest = wanted ? wanted->capability : kOldestCapability;
  if (own.capability < oldest) {
    fail(ErrorCode::device, "{} cannot be used: {} is sm_{}, and the code needs sm_{} or later",
         to_string(device), own.name, own.capability, oldest);
  }
  targets::Gpu gpu{own.capability, own.multiprocessors, own.shared_bytes};
  if (wanted) {
    gpu.capability = wanted->capability;
    // Code for sm_90 may use warpgroups, which a later chip lacks. Without them it is sm_89's.
    if (gpu.capability == 90 && own.capability != 90) gpu.capability = 89;
    gpu.shared_bytes = std::min(gpu.shared_bytes, wanted->shared_bytes);
  }
  return make_target(device, gpu, fmt::format("{} sm_{}", own.name, gpu.capability), tf32);
}

class EventStopwatch final : public runtime::Stopwatch {
 public:
  explicit EventStopwatch(int gpu)
      : gpu_(gpu), start_(make_event(gpu, 0)), end_(make_event(gpu, 0)) {}

  double seconds_of(const std::function<void()>& work) override {
    const Scope scope(gpu_);
    driver().record_event(start_.get(), nullptr);
    work();
    driver().record_event(end_.get(), nullptr);
    driver().wait_for_event(end_.get());
    float milliseconds = 0;
    driver().milliseconds_between(&milliseconds, start_.get(), end_.get());
    return milliseconds * 1e-3;
  }

 private:
  int gpu_;
  Event start_;
  Event end_;
};

class CudaRuntime final : public runtime::DeviceRuntime {
 public:
  constexpr CudaRuntime()
      : DeviceRuntime({.name = "cuda",
                       .title = "CUDA",
                       .target_prefix = "sm_",
                       .is_numbered = true,
                       .has_streams = true}) {}

  Device device(int ordinal) const override { return Device::cuda(ordinal); }

  int device_count() const override { return gpu_count(); }

  runtime::DeviceDescription describe(Device device) const override {
    const Properties gpu = properties(device.ordinal());
    const std::string target = fmt::format("sm_{}", gpu.capability);
    const std::string version = version_text(driver_version().value_or(0));
    return {fmt::format("{}, {}, {} multiprocessor{}, {:.1f} GiB, a driver for CUDA {}", gpu.name,
                        target, gpu.multiprocessors, gpu.multiprocessors == 1 ? "" : "s",
                        static_cast<double>(gpu.memory_bytes) / (1 << 30), version),
            {{"name", gpu.name},
             {"target", target},
             {"multiprocessors", std::int64_t{gpu.multiprocessors}},
             {"shared_bytes", gpu.shared_bytes},
             {"memory_bytes", gpu.memory_bytes},
             {"driver", version}}};
  }

  std::string bus_address(Device device) const override {
    const int gpu = device.ordinal();
    return fmt::format("{:x}:{:x}:{:x}", attribute(gpu, Attribute::pci_domain),
                       attribute(gpu, Attribute::pci_bus), attribute(gpu, Attribute::pci_slot));
  }

  std::int64_t cache_bytes(Device device, int /*threads*/) const override {
    return attribute(device.ordinal(), Attribute::l2_bytes);
  }

  bool is_simulated(Device device) const override {
    return properties(device.ordinal()).name.starts_with("Simulated");
  }

  void check_target(std::string_view name) const override {
    if (!is_own_target(name)) typical_gpu(name);
  }

  runtime::Target find_target(Device device, std::string_view name, bool tf32) const override {
    if (is_own_target(name)) return target_on(device, std::nullopt, tf32);
    const targets::Gpu typical = typical_gpu(name);
    try {
      return target_on(device, typical, tf32);
    } catch (const Error& error) {
      runtime::Target target = make_target(device, typical, std::string(name), tf32);
      target.why_unrunnable = error.what();
      return target;
    }
  }

  std::vector<std::pair<std::string, std::string>> compiler_environment() const override {
    // It may be one that only this process can find, as when PyTorch loaded it.
    return {{"KILN_NVRTC", nvrtc_file()}};
  }

  std::shared_ptr<const runtime::Executable> load(Device device, const planner::Problem& problem,
                                                  std::string_view object) const override {
    return load_executable(device.ordinal(), problem, unpack(object));
  }

  std::shared_ptr<void> allocate(Device device, DType type, const Dims& shape,
                                 std::optional<Stream> stream) const override {
    // A view checks the shape, and touches no memory.
    const std::size_t bytes = Buffer(&device, type, shape).element_count() * size_of(type);
    const int gpu = device.ordinal();
    const Scope scope(gpu);
    std::shared_ptr<void> memory =
        stream ? cuda::allocate(gpu, bytes, *stream) : cuda::allocate(gpu, bytes);
    if (bytes == 0) return memory;
    driver().fill(memory.get(), 0, bytes, stream.value_or(nullptr));
    if (stream) {
      note_work(gpu, *stream);
    } else {
      driver().wait_for_stream(nullptr);
    }
    return memory;
  }

  void share_among_streams(Device device, const void* memory) const override {
    cuda::share_among_streams(device.ordinal(), memory);
  }

  std::unique_ptr<runtime::WorkspacePool> workspace_pool(Device device) const override {
    return make_workspace_pool(device.ordinal());
  }

  void fill(Device device, std::span<std::byte> memory, std::byte value) const override {
    if (memory.empty()) return;
    const Scope scope(device.ordinal());
    driver().fill(memory.data(), static_cast<std::uint8_t>(value), memory.size(), nullptr);
  }

  void copy_within(const Buffer& from, const Buffer& to, Stream stream) const override {
    enqueue_copy(from, to, stream);
  }

  void upload(const Buffer& host, const Buffer& to, Stream stream) const override {
    cuda::upload(host, to, stream);
  }

  void download(const Buffer& from, const Buffer& host, Stream stream) const override {
    cuda::download(from, host, stream);
  }

  bool is_capturing(Device device, Stream stream) const override {
    const Scope scope(device.ordinal());
    return cuda::is_capturing(stream);
  }

  void synchronize(Device device, Stream stream) const override {
    finish(device.ordinal(), stream);
  }

  void wait_until_idle(Device device) const override {
    const Scope scope(device.ordinal());
    driver().wait_for_context();
  }

  std::unique_ptr<runtime::Chain> chain(
      std::span<runtime::Launcher* const> launchers) const override {
    return make_chain(launchers);
  }

  std::unique_ptr<runtime::Stopwatch> stopwatch(Device device) const override {
    return std::make_unique<EventStopwatch>(device.ordinal());
  }
};

constexpr CudaRuntime kRuntime;

}  // namespace

const runtime::DeviceRuntime& device_runtime() { return kRuntime; }

}  // namespace kiln::cuda
