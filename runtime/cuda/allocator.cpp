// The driver's own pools do not serve here. cuMemFreeAsync needs the stream, which the caller may
// have destroyed by then, and on any other stream it would overtake the caller's own kernels.
#include "runtime/cuda/allocator.h"

#include <algorithm>
#include <bit>
#include <list>
#include <mutex>
#include <set>

#include "runtime/cuda/captures.h"
#include "runtime/cuda/fence.h"
#include "support/fail.h"

namespace kiln::cuda {
namespace {

/// The most that is kept for reuse: one part in so many of the GPU's memory, and so many blocks.
constexpr std::int64_t kSpareShare = 32;
constexpr std::size_t kMostSpares = 4096;

struct Block {
  void* address = nullptr;
  std::size_t bytes = 0;
  /// The stream that may reuse it.
  std::optional<StreamId> stream = {};
};

template <typename Resource>
struct Retired {
  Resource resource;
  Fence fence;
};

/// The oldest is first, and so is the first whose fence passes.
template <typename Resource>
using Queue = std::list<Retired<Resource>>;

/// Eight sizes to each power of two, so that arrays which grow a little still share blocks.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 256);
  return std::max((bytes + step - 1) / step * step, step);
}

template <typename Resource>
void take_passed(Queue<Resource>& from, Queue<Resource>& to) {
  while (!from.empty() && from.front().fence.has_passed()) to.splice(to.end(), from, from.begin());
}

/// Its functions run in the GPU's scope. Releasing may wait for work that is not Kiln's, so it is
/// done without the lock.
class Allocator {
 public:
  explicit Allocator(int gpu)
      : gpu_(gpu), spare_limit_(properties(gpu).memory_bytes / kSpareShare) {}

  std::shared_ptr<void> allocate(Block block) {
    if (!reuse(block)) {
      free_retired();
      if (!take_from_driver(block)) {
        free_all();
        if (!take_from_driver(block))
          fail(ErrorCode::resource, "cuda:{} has no room for {} more bytes", gpu_, block.bytes);
      }
    }
    return {block.address, [this, block](void*) { clean_up(gpu_, [&] { retire(block); }); }};
  }

  void retire(ModuleHandle module) {
    const std::scoped_lock lock(mutex_);
    modules_.push_back({module, Fence(gpu_)});
  }

  void share(const void* address) {
    const std::scoped_lock lock(mutex_);
    shared_.insert(address);
  }

  void free_retired() {
    Queue<Block> idle;
    {
      const std::scoped_lock lock(mutex_);
      take_passed(blocks_, idle);
      while ((spare_bytes_ > spare_limit_ || spares_.size() > kMostSpares) &&
             spares_.front().fence.has_passed()) {
        spare_bytes_ -= spares_.front().resource.bytes;
        idle.splice(idle.end(), spares_, spares_.begin());
      }
    }
    for (const Retired<Block>& each : idle) driver().free(each.resource.address);
  }

  void unload_retired() {
    Queue<ModuleHandle> idle;
    {
      const std::scoped_lock lock(mutex_);
      take_passed(modules_, idle);
    }
    for (const Retired<ModuleHandle>& each : idle) driver().unload_module(each.resource);
  }

 private:
  static bool take_from_driver(Block& block) {
    return driver().allocate.unless(Status::out_of_memory, &block.address, block.bytes);
  }

  /// The block's own stream orders its old uses before the new, but others must have ended.
  bool reuse(Block& block) {
    if (!block.stream) return false;
    const std::scoped_lock lock(mutex_);
    const auto spare = std::ranges::find_if(spares_, [&](const Retired<Block>& each) {
      return each.resource.stream == block.stream && each.resource.bytes == block.bytes;
    });
    if (spare == spares_.end() || !spare->fence.has_passed(block.stream)) return false;
    block = spare->resource;
    spare_bytes_ -= block.bytes;
    spares_.erase(spare);
    return true;
  }

  void retire(Block block) {
    {
      const std::scoped_lock lock(mutex_);
      if (shared_.erase(block.address) > 0) block.stream.reset();
      (block.stream ? spares_ : blocks_).push_back({block, Fence(gpu_)});
      if (block.stream) spare_bytes_ += block.bytes;
    }
    free_retired();
  }

  void free_all() {
    Queue<Block> all;
    {
      const std::scoped_lock lock(mutex_);
      all.splice(all.end(), blocks_);
      all.splice(all.end(), spares_);
      spare_bytes_ = 0;
    }
    for (const Retired<Block>& each : all) {
      each.fence.wait();
      driver().free(each.resource.address);
    }
  }

  const int gpu_;
  const std::size_t spare_limit_;
  std::mutex mutex_;
  Queue<ModuleHandle> modules_;
  Queue<Block> blocks_;
  /// Those that have a stream.
  Queue<Block> spares_;
  std::size_t spare_bytes_ = 0;
  std::set<const void*> shared_;
};

}  // namespace

std::shared_ptr<void> allocate(int gpu, std::size_t bytes) {
  const Scope scope(gpu);
  return per_gpu<Allocator>(gpu).allocate({.bytes = std::max<std::size_t>(bytes, 1)});
}

std::shared_ptr<void> allocate(int gpu, std::size_t bytes, Stream stream) {
  const Scope scope(gpu);
  if (is_capturing(stream)) {
    fail(ErrorCode::argument,
         "an array cannot be allocated on a stream that is being captured, since Kiln would not "
         "know when the graph uses it. Allocate it before the capture");
  }
  return per_gpu<Allocator>(gpu).allocate({.bytes = size_class(bytes), .stream = id_of(stream)});
}

void share_among_streams(int gpu, const void* address) {
  const Scope scope(gpu);
  per_gpu<Allocator>(gpu).share(address);
}

std::shared_ptr<ModuleTag> own_module(int gpu, ModuleHandle module) {
  return {module, [gpu](ModuleHandle owned) {
            clean_up(gpu, [&] { per_gpu<Allocator>(gpu).retire(owned); });
          }};
}

void release_retired(int gpu) {
  drop_graph_shares();
  Allocator& allocator = per_gpu<Allocator>(gpu);
  allocator.free_retired();
  allocator.unload_retired();
}

}  // namespace kiln::cuda
