// Knowing when queued work has ended, without waiting for it. The driver can wait for a whole GPU,
// but that invalidates any graph capture that is under way, in any thread.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "runtime/cuda/gpu.h"

namespace kiln::cuda {

/// A new stream may get the handle of one that was destroyed, but never its id.
using StreamId = std::uint64_t;

/// In the scope of the stream's GPU. The stream must not be capturing.
StreamId id_of(Stream stream);

/// Follows whatever queues work and returns without waiting, in the GPU's scope. The stream may be
/// gone by the time that a Fence is wanted, so it gets an event now.
void note_work(int gpu, Stream stream);

/// The end of all the work that has been noted on a GPU so far. Use it in that GPU's scope.
class Fence {
 public:
  explicit Fence(int gpu);

  /// Whether that work has ended, on every stream but `ignored`.
  [[nodiscard]] bool has_passed(std::optional<StreamId> ignored = {});

  void wait() const;

 private:
  int gpu_;
  std::map<StreamId, Event> events_;
  /// The default stream cannot be touched while a blocking stream is capturing.
  bool lacks_default_ = false;
};

}  // namespace kiln::cuda
