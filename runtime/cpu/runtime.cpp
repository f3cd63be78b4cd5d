#include "runtime/cpu/runtime.h"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "codegen/llvm/backend.h"
#include "codegen/llvm/host.h"
#include "runtime/cpu/executable.h"
#include "runtime/cpu/processors.h"
#include "runtime/cpu/workspaces.h"
#include "support/copy.h"

namespace kiln::cpu {
namespace {

class SteadyStopwatch final : public runtime::Stopwatch {
 public:
  double seconds_of(const std::function<void()>& work) override {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

class CpuRuntime final : public runtime::DeviceRuntime {
 public:
  constexpr CpuRuntime()
      : DeviceRuntime({.name = "cpu", .title = "the cpu", .survives_fork = true}) {}

  Device device(int) const override { return Device::cpu(); }

  int device_count() const override { return 1; }

  runtime::DeviceDescription describe(Device) const override {
    const std::string chip = cpu::find_target("").chip;
    const std::int64_t threads = runtime::available_threads();
    return {fmt::format("{}, {} thread{}", chip, threads, threads == 1 ? "" : "s"),
            {{"name", chip}, {"threads", threads}}};
  }

  std::string bus_address(Device) const override { return ""; }

  std::int64_t cache_bytes(Device, int threads) const override {
    return total_cache_bytes(threads);
  }

  void check_target(std::string_view name) const override { cpu::find_target(name); }

  runtime::Target find_target(Device device, std::string_view name, bool /*tf32*/) const override {
    const Target found = cpu::find_target(name);
    runtime::Target target{device, std::make_shared<codegen::LlvmBackend>(found), found.chip};
    if (!found.runs_here) {
      target.why_unrunnable = fmt::format(
          "this machine cannot run code for {} ({}); leave the target empty to use its own",
          found.processor, found.triple);
    }
    return target;
  }

  std::shared_ptr<const runtime::Executable> load(Device, const planner::Problem& problem,
                                                  std::string_view object) const override {
    return load_executable(problem, object);
  }

  std::shared_ptr<void> allocate(Device, DType type, const Dims& shape,
                                 std::optional<Stream>) const override {
    const auto array = std::make_shared<Array>(type, shape);
    return {array, array->data()};
  }

  std::unique_ptr<runtime::WorkspacePool> workspace_pool(Device) const override {
    return make_workspace_pool();
  }

  void fill(Device, std::span<std::byte> memory, std::byte value) const override {
    std::ranges::fill(memory, value);
  }

  void copy_within(const Buffer& from, const Buffer& to, Stream) const override {
    copy_elements(from, to);
  }

  void upload(const Buffer& host, const Buffer& to, Stream) const override {
    copy_elements(host, to);
  }

  void download(const Buffer& from, const Buffer& host, Stream) const override {
    copy_elements(from, host);
  }

  void synchronize(Device, Stream) const override {}

  void wait_until_idle(Device) const override {}

  std::unique_ptr<runtime::Chain> chain(
      std::span<runtime::Launcher* const> launchers) const override {
    return make_chain(launchers);
  }

  std::unique_ptr<runtime::Stopwatch> stopwatch(Device) const override {
    return std::make_unique<SteadyStopwatch>();
  }
};

constexpr CpuRuntime kRuntime;

}  // namespace

const runtime::DeviceRuntime& device_runtime() { return kRuntime; }

}  // namespace kiln::cpu
