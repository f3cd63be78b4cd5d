#include "runtime/cuda/fence.h"

#include <atomic>
#include <limits>
#include <mutex>

namespace kiln::cuda {
namespace {

constexpr StreamId kDefaultStream = std::numeric_limits<StreamId>::max();

/// Beyond this, the streams that are idle are forgotten.
constexpr std::size_t kMostStreams = 64;

struct Timeline {
  explicit Timeline(int gpu) : gpu(gpu) {}

  const int gpu;
  std::mutex mutex;
  /// What follows each stream's last work.
  std::map<StreamId, Event> latest;
  /// The default stream is never destroyed, so its event can wait until a Fence needs it.
  std::atomic<bool> default_needs_event = false;

  void record(StreamId id, Stream stream) {
    // A fence's event must stay where it is.
    if (!latest.contains(id) || latest.at(id).use_count() > 1)
      latest.insert_or_assign(id, make_event(gpu, kEventWithoutTiming));
    driver().record_event(latest.at(id).get(), stream);
  }
};

bool has_happened(const Event& event) {
  return driver().query_event.unless(Status::not_ready, event.get());
}

}  // namespace

StreamId id_of(Stream stream) {
  StreamId id = kDefaultStream;
  if (!is_default(stream)) driver().stream_id(stream, &id);
  return id;
}

void note_work(int gpu, Stream stream) {
  Timeline& timeline = per_gpu<Timeline>(gpu);
  if (is_default(stream)) {
    timeline.default_needs_event = true;
    return;
  }
  if (is_capturing(stream)) return;
  const std::scoped_lock lock(timeline.mutex);
  if (timeline.latest.size() > kMostStreams)
    std::erase_if(timeline.latest, [](const auto& entry) { return has_happened(entry.second); });
  timeline.record(id_of(stream), stream);
}

Fence::Fence(int gpu) : gpu_(gpu) {
  Timeline& timeline = per_gpu<Timeline>(gpu);
  const std::scoped_lock lock(timeline.mutex);
  if (timeline.default_needs_event) {
    int status = 0;
    lacks_default_ = !driver().capture_status.unless(Status::capture_implicit, nullptr, &status);
    if (!lacks_default_) {
      timeline.default_needs_event = false;
      if (!driver().query_stream.unless(Status::not_ready, nullptr))
        timeline.record(kDefaultStream, nullptr);
    }
  }
  events_ = timeline.latest;
}

bool Fence::has_passed(std::optional<StreamId> ignored) {
  if (lacks_default_) *this = Fence(gpu_);
  if (lacks_default_) return false;
  Timeline& timeline = per_gpu<Timeline>(gpu_);
  for (auto each = events_.begin(); each != events_.end();) {
    const auto& [stream, event] = *each;
    if (stream == ignored) {
      ++each;
      continue;
    }
    if (!has_happened(event)) return false;
    const std::scoped_lock lock(timeline.mutex);
    const auto latest = timeline.latest.find(stream);
    if (latest != timeline.latest.end() && latest->second == event) timeline.latest.erase(latest);
    each = events_.erase(each);
  }
  return true;
}

void Fence::wait() const {
  for (const auto& [stream, event] : events_) driver().wait_for_event(event.get());
}

}  // namespace kiln::cuda
