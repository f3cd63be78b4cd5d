// A kernel that finds a position outside a tensor raises a flag in the host's memory. Calls return
// before their kernels run, so the flag is read when Kiln next waits for the stream. A caller who
// does all their own waiting, as PyTorch does, hears of it from the kernel's next call.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "ir/program.h"
#include "runtime/cuda/driver.h"

namespace kiln::cuda {

/// Tells streams apart, even those that share the handle of "this thread's stream".
using StreamKey = std::pair<Stream, std::thread::id>;

struct Flag;

/// The flags of some code on one GPU: one for each stream, so that a fault is reported to whoever
/// waits for the call that had it, and for each program that it serves. Safe from any thread.
class FaultFlags {
 public:
  explicit FaultFlags(int gpu) : gpu_(gpu) {}

  /// In the GPU's scope.
  std::shared_ptr<Flag> flag_for(Stream stream, const std::shared_ptr<const ir::Program>& program);

 private:
  int gpu_;
  std::mutex mutex_;
  std::map<std::pair<StreamKey, const ir::Program*>, std::shared_ptr<Flag>> flags_;
};

/// The kernels' Parameter::Kind::fault.
void* address_of(const Flag& flag);

/// Notes that kernels with this flag and these sizes have been queued.
void watch(const std::shared_ptr<Flag>& flag, std::span<const std::int64_t> sizes);

/// Throws ErrorCode::out_of_bounds, and lowers the flag, if it is raised by now. It does not wait.
void report_if_raised(const Flag& flag);

/// Waits for the stream. Throws ErrorCode::out_of_bounds if a kernel on it has raised its flag
/// since the last wait, and lowers every flag.
void finish(int gpu, Stream stream);

}  // namespace kiln::cuda
