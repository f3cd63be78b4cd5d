#include "runtime/cuda/captures.h"

#include <atomic>
#include <utility>

namespace kiln::cuda {
namespace {

constexpr int kCaptureActive = 1;
constexpr unsigned kNoDestructorSync = 1;
constexpr unsigned kMoveReference = 1;

struct Share {
  std::shared_ptr<const void> owner;
  Share* next = nullptr;
};

std::atomic<Share*> ended = nullptr;

/// The driver calls this on a thread of its own, which may neither call the driver nor block.
void end_share(void* object) {
  auto* share = static_cast<Share*>(object);
  share->next = ended;
  while (!ended.compare_exchange_weak(share->next, share)) {
  }
}

}  // namespace

void share_with_capture(Stream stream, std::shared_ptr<const void> owner) {
  int status = 0;
  GraphHandle graph = nullptr;
  driver().capture_info(stream, &status, nullptr, &graph, nullptr, nullptr);
  if (status != kCaptureActive) return;
  UserObjectHandle object = nullptr;
  driver().create_user_object(&object, new Share{std::move(owner)}, end_share, 1,
                              kNoDestructorSync);
  driver().graph_retains(graph, object, 1, kMoveReference);
}

void drop_graph_shares() {
  for (Share* share = ended.exchange(nullptr); share != nullptr;)
    delete std::exchange(share, share->next);
}

}  // namespace kiln::cuda
