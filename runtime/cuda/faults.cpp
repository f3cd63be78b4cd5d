#include "runtime/cuda/faults.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "runtime/cuda/allocator.h"
#include "runtime/cuda/gpu.h"
#include "runtime/executable.h"

namespace kiln::cuda {

struct Flag {
  int gpu = 0;
  StreamKey stream;
  std::shared_ptr<const ir::Program> program;
  std::shared_ptr<std::int32_t> word;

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

/// Words of pinned memory, which a GPU writes at the host's own address. Freeing any would wait
/// for the GPU, so they are used again.
class Words {
 public:
  explicit Words(int gpu) : gpu_(gpu) {}

  std::shared_ptr<std::int32_t> take() {
    constexpr std::size_t kBatch = 1024;
    constexpr unsigned kMappedToDevice = 2;
    const std::scoped_lock lock(mutex_);
    if (spare_.empty()) {
      void* batch = nullptr;
      driver().allocate_on_host(&batch, kBatch * sizeof(std::int32_t), kMappedToDevice);
      for (std::size_t n = 0; n < kBatch; ++n)
        spare_.push_back(static_cast<std::int32_t*>(batch) + n);
    }
    std::int32_t* const word = spare_.back();
    spare_.pop_back();
    *word = 0;
    return {word, [this](std::int32_t* done) { clean_up(gpu_, [&] { give_back(done); }); }};
  }

 private:
  void give_back(std::int32_t* word) {
    const std::scoped_lock lock(mutex_);
    spare_.push_back(word);
  }

  int gpu_;
  std::mutex mutex_;
  std::vector<std::int32_t*> spare_;
};

/// Returns what it held.
std::int32_t lower(const Flag& flag) {
  const std::atomic_ref word(*flag.word);
  return word == 0 ? 0 : word.exchange(0);
}

[[noreturn]] void report(const Flag& flag, std::int32_t fault) {
  runtime::report_fault(*flag.program, fault,
                        flag.same_sizes ? std::optional(std::span(flag.sizes)) : std::nullopt);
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

std::shared_ptr<Flag> FaultFlags::flag_for(Stream stream,
                                           const std::shared_ptr<const ir::Program>& program) {
  const StreamKey key = key_of(stream);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Flag>& flag = flags_[{key, program.get()}];
  if (!flag) flag = std::make_shared<Flag>(Flag{gpu_, key, program, per_gpu<Words>(gpu_).take()});
  return flag;
}

void* address_of(const Flag& flag) { return flag.word.get(); }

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

void report_if_raised(const Flag& flag) {
  if (const std::int32_t fault = lower(flag)) {
    const std::scoped_lock lock(watch_list().mutex);
    report(flag, fault);
  }
}

void finish(int gpu, Stream stream) {
  const Scope scope(gpu);
  const std::vector<Flag> flags = take_watched(gpu, key_of(stream));
  driver().wait_for_stream(stream);
  release_retired(gpu);

  const Flag* first = nullptr;
  std::int32_t first_fault = 0;
  for (const Flag& flag : flags) {
    const std::int32_t fault = lower(flag);
    if (fault == 0 || first != nullptr) continue;
    first = &flag;
    first_fault = fault;
  }
  if (first != nullptr) report(*first, first_fault);
}

}  // namespace kiln::cuda
