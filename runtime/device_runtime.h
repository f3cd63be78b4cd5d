// All that differs between kinds of device once code has been generated. runtime/registry.h finds
// the one for a device.
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "runtime/target.h"

namespace kiln {
struct CallOptions;
namespace planner {
struct Problem;
}
}  // namespace kiln

namespace kiln::runtime {

class Call;
struct CallArguments;
class Chain;
class Executable;
class Launcher;

/// Facts about a kind of device.
struct DeviceTraits {
  /// In a device's name and in the keys of tunings, such as "cuda".
  std::string_view name;
  /// In a sentence, such as "CUDA".
  std::string_view title;
  /// What the names of its targets begin with, such as "sm_". The host's have no prefix.
  std::string_view target_prefix = {};
  /// Whether a machine may have several, as in "cuda:1".
  bool is_numbered = false;
  /// Whether work is queued on a Stream and runs later. Otherwise it is done when its call returns.
  bool has_streams = false;
  /// Whether a child that is forked after its first use can use it too.
  bool survives_fork = false;
};

/// What `kiln devices` prints.
struct DeviceDescription {
  /// One line, for people.
  std::string summary;
  /// The same, for programs.
  std::vector<std::pair<std::string, std::variant<std::int64_t, std::string>>> properties;
};

/// Scratch memory on one device, which calls use in turn. Safe from any thread.
class WorkspacePool {
 public:
  virtual ~WorkspacePool() = default;

  /// Call::run(), with a workspace that nothing else uses until the call's work is done.
  virtual void run(Call& call, const CallArguments& arguments, const CallOptions& options) = 0;
};

/// Times work by the device's own clock.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  /// On the default stream: from the end of the work that is queued already to the end of what
  /// `work` adds.
  virtual double seconds_of(const std::function<void()>& work) = 0;
};

/// There is one for each Device::Kind, and a `device` below is of that kind. It has no state, is
/// never destroyed, and is safe from any thread. Whatever needs a device that is missing throws
/// ErrorCode::device, with the reason.
class DeviceRuntime {
 public:
  const DeviceTraits traits;

  // Devices.

  /// It need not exist.
  [[nodiscard]] virtual Device device(int ordinal) const = 0;
  /// Throws if there are none.
  [[nodiscard]] virtual int device_count() const = 0;
  [[nodiscard]] virtual DeviceDescription describe(Device device) const = 0;
  /// Tells it from the machine's other devices, even if two processes number them differently.
  [[nodiscard]] virtual std::string bus_address(Device device) const = 0;
  /// Of all the caches that `threads` threads of the host, or one kernel of a GPU, can fill.
  [[nodiscard]] virtual std::int64_t cache_bytes(Device device, int threads) const = 0;
  /// If so, its clock says nothing of any hardware.
  [[nodiscard]] virtual bool is_simulated(Device /*device*/) const { return false; }

  // Code.

  /// Throws ErrorCode::device, listing the choices, unless it has a target of this name. It needs
  /// no device.
  virtual void check_target(std::string_view name) const = 0;
  /// `name` and `tf32` are as in CompileOptions. An empty name or "host" is the device's own
  /// target; any other needs no device.
  [[nodiscard]] virtual Target find_target(Device device, std::string_view name,
                                           bool tf32) const = 0;
  /// The environment variables with which another process finds the same compiler as this one.
  /// Throws ErrorCode::device if the back end needs a compiler outside Kiln, and there is none.
  [[nodiscard]] virtual std::vector<std::pair<std::string, std::string>> compiler_environment()
      const {
    return {};
  }
  /// `object` is codegen::ObjectCode for `problem`, and for a target that the device runs.
  [[nodiscard]] virtual std::shared_ptr<const Executable> load(Device device,
                                                               const planner::Problem& problem,
                                                               std::string_view object) const = 0;
  /// The launchers are those of executables that load() made for one device, and must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Chain> chain(
      std::span<Launcher* const> launchers) const = 0;

  // Memory.

  /// Dense zeros. They are ready for what follows on `stream`, or with none, for anything.
  [[nodiscard]] virtual std::shared_ptr<void> allocate(Device device, DType type, const Dims& shape,
                                                       std::optional<Stream> stream) const = 0;
  /// What allocate() gave for one stream may be in use on others too, so it must not be reused in
  /// that stream's order.
  virtual void share_among_streams(Device /*device*/, const void* /*memory*/) const {}
  [[nodiscard]] virtual std::unique_ptr<WorkspacePool> workspace_pool(Device device) const = 0;
  /// On the default stream, without waiting.
  virtual void fill(Device device, std::span<std::byte> memory, std::byte value) const = 0;

  // Copies, between buffers of one type and shape, with any strides, that do not overlap.

  /// Both are on one device, or `from` is a scalar on the host. It does not wait.
  virtual void copy_within(const Buffer& from, const Buffer& to, Stream stream) const = 0;
  /// These return when they are done, and throw as synchronize() does.
  virtual void upload(const Buffer& host, const Buffer& to, Stream stream) const = 0;
  virtual void download(const Buffer& from, const Buffer& host, Stream stream) const = 0;

  // Waiting and timing.

  /// Whether the work that is queued on it goes into a graph, so that nothing can wait for that.
  [[nodiscard]] virtual bool is_capturing(Device /*device*/, Stream /*stream*/) const {
    return false;
  }
  /// As kiln::synchronize().
  virtual void synchronize(Device device, Stream stream) const = 0;
  /// Waits for the work on every stream. It reports no kernel's faults.
  virtual void wait_until_idle(Device device) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Stopwatch> stopwatch(Device device) const = 0;

 protected:
  constexpr explicit DeviceRuntime(const DeviceTraits& traits) : traits(traits) {}
  ~DeviceRuntime() = default;
};

}  // namespace kiln::runtime
