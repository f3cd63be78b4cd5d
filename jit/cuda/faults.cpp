#include "jit/cuda/faults.h"

#include <algorithm>
#include <vector>

#include "jit/code.h"
#include "jit/cuda/allocator.h"
#include "jit/cuda/gpu.h"

namespace kiln::cuda {

struct Flag {
  int gpu = 0;
  StreamKey stream;
  std::shared_ptr<const ir::Program> program;
  std::shared_ptr<void> memory;

  // Of the calls since the last wait. The watch list's mutex guards them.
  bool watched = false;
  bool same_sizes = true;
  std::vector<std::int64_t> sizes = {};
};

namespace {

StreamKey key_of(Stream stream) {
  constexpr std::uintptr_t kPerThread = 2;
  const auto handle = reinterpret_cast<std::uintptr_t>(stream);
  return {is_default(stream) ? nullptr : stream,
          handle == kPerThread ? std::this_thread::get_id() : std::thread::id()};
}

void lower(const Flag& flag, Stream stream) {
  driver().fill(flag.memory.get(), 0, sizeof(std::int32_t), stream);
}

/// It owns its flags, since a fault must be reported even if its kernel is gone by then.
struct WatchList {
  std::mutex mutex;
  std::vector<std::shared_ptr<Flag>> flags;
};

WatchList& watch_list() {
  static WatchList& list = *new WatchList;
  return list;
}

/// Copies, so that later calls can go on using the flags themselves.
std::vector<Flag> take_watched(int gpu, const StreamKey& stream) {
  WatchList& list = watch_list();
  const std::scoped_lock lock(list.mutex);
  std::vector<Flag> taken;
  for (const std::shared_ptr<Flag>& flag : list.flags) {
    if (flag->gpu != gpu || flag->stream != stream) continue;
    taken.push_back(*flag);
    flag->watched = false;
  }
  std::erase_if(list.flags, [](const auto& flag) { return !flag->watched; });
  return taken;
}

}  // namespace

std::shared_ptr<Flag> FaultFlags::flag_for(Stream stream) {
  const StreamKey key = key_of(stream);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Flag>& flag = flags_[key];
  if (!flag) {
    Flag fresh{gpu_, key, program_, allocate(gpu_, sizeof(std::int32_t))};
    lower(fresh, stream);
    flag = std::make_shared<Flag>(std::move(fresh));
  }
  return flag;
}

void* address_of(const Flag& flag) { return flag.memory.get(); }

void watch(const std::shared_ptr<Flag>& flag, std::span<const std::int64_t> sizes) {
  WatchList& list = watch_list();
  const std::scoped_lock lock(list.mutex);
  if (flag->watched) {
    flag->same_sizes = flag->same_sizes && std::ranges::equal(flag->sizes, sizes);
    return;
  }
  flag->sizes.assign(sizes.begin(), sizes.end());
  flag->same_sizes = true;
  list.flags.push_back(flag);
  flag->watched = true;
}

void finish(int gpu, Stream stream) {
  const Scope scope(gpu);
  const std::vector<Flag> flags = take_watched(gpu, key_of(stream));
  std::vector<std::int32_t> values(flags.size());
  for (std::size_t n = 0; n < flags.size(); ++n) {
    driver().copy_to_host(&values[n], address_of(flags[n]), sizeof values[n], stream);
  }
  driver().wait_for_stream(stream);
  release_retired(gpu);

  std::optional<std::size_t> first;
  for (std::size_t n = 0; n < flags.size(); ++n) {
    if (values[n] == 0) continue;
    lower(flags[n], stream);
    first = first.value_or(n);
  }
  if (!first) return;
  const Flag& flag = flags[*first];
  jit::report_fault(*flag.program, values[*first],
                    flag.same_sizes ? std::optional(std::span(flag.sizes)) : std::nullopt);
}

}  // namespace kiln::cuda
