// The GPUs of this machine, and what Kiln owns on them. A GPU is named by its ordinal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "jit/cuda/driver.h"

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

/// Throws ErrorCode::device, with the reason and a way out, if there is no such GPU.
Properties properties(int gpu);

/// Makes a GPU's primary context current while it lives. The runtime API and PyTorch use that one
/// too, so their memory and streams are ours. Throws as properties() does.
class Scope {
 public:
  explicit Scope(int gpu);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

/// Runs `release` in the GPU's scope, for a destructor: a failure is a warning.
void clean_up(int gpu, const std::function<void()>& release) noexcept;

/// Whether work that is under way may still be using a resource when its last owner lets go.
enum class Release : std::uint8_t { at_once, when_idle };

template <typename Resource>
std::shared_ptr<Resource> own(int gpu, Resource* handle, const DriverFunction<Resource*>& destroy,
                              Release when) {
  return {handle, [gpu, &destroy, when](Resource* owned) {
            clean_up(gpu, [&] {
              if (when == Release::when_idle) driver().wait_for_context();
              destroy(owned);
            });
          }};
}

/// With any contents, aligned to 256 bytes, and never null.
std::shared_ptr<void> allocate(int gpu, std::size_t bytes);

using Event = std::shared_ptr<EventTag>;
Event make_event(int gpu, unsigned flags);

/// Whether the caller is recording the stream's work into a graph of their own.
bool is_capturing(Stream stream);

/// Times work on the default stream, by the GPU's own clock.
class Stopwatch {
 public:
  explicit Stopwatch(int gpu);

  /// From the end of the work that is queued already to the end of what `enqueue` adds.
  double seconds_of(const std::function<void()>& enqueue);

 private:
  int gpu_;
  Event start_;
  Event end_;
};

}  // namespace kiln::cuda
