// The GPUs of this machine, and what Kiln owns on them. A GPU is named by its ordinal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "runtime/cuda/driver.h"

namespace kiln::cuda {

struct Properties {
  std::string name;
  /// As in sm_80.
  int capability = 0;
  int multiprocessors = 0;
  /// The most that one block may opt into.
  std::int64_t shared_bytes = 0;
  std::int64_t memory_bytes = 0;
};

/// Throws as driver() does.
int gpu_count();

/// These throw ErrorCode::device, with the reason and a way out, if there is no such GPU.
Properties properties(int gpu);
int attribute(int gpu, Attribute which);

/// Makes a GPU's primary context current while it lives. The runtime API and PyTorch use that one
/// too, so their memory and streams are ours. Throws as properties() does.
///
/// It also relaxes the thread's capture mode. Otherwise allocating, freeing or asking after an
/// event would invalidate a graph capture on any stream, though it has nothing to do with that
/// graph.
class Scope {
 public:
  explicit Scope(int gpu);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  /// The caller's, while this lives.
  int capture_mode_ = kRelaxedCapture;
};

/// The one T of a GPU, in its scope. It is never destroyed, since a user's static kernel may end
/// after it would.
template <typename T>
T& per_gpu(int gpu) {
  static auto& all = *[] {
    auto* made = new std::deque<T>;
    for (int ordinal = 0; ordinal < gpu_count(); ++ordinal) made->emplace_back(ordinal);
    return made;
  }();
  return all[gpu];
}

/// Runs `release` in the GPU's scope, for a destructor: a failure is a warning.
void clean_up(int gpu, const std::function<void()>& release) noexcept;

/// For what the driver lets queued work go on using after it is destroyed.
template <typename Resource>
std::shared_ptr<Resource> own(int gpu, Resource* handle, const DriverFunction<Resource*>& destroy) {
  return {handle, [gpu, &destroy](Resource* owned) { clean_up(gpu, [&] { destroy(owned); }); }};
}

using Event = std::shared_ptr<EventTag>;
Event make_event(int gpu, unsigned flags);

/// The legacy default stream is null, and also 1.
inline bool is_default(Stream stream) { return reinterpret_cast<std::uintptr_t>(stream) <= 1; }

/// Whether the caller is recording the stream's work into a graph of their own.
bool is_capturing(Stream stream);

}  // namespace kiln::cuda
