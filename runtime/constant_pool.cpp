#include "runtime/constant_pool.h"

#include <kiln/device_array.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "support/process_lock.h"

namespace kiln::runtime {
namespace {

// A hash only has to find the candidates, so it reads no more than a sample.
constexpr std::int64_t kSamples = 256;
constexpr std::int64_t kSampleBytes = 64;
// Another device's memory is compared on the host, this much at a time.
constexpr std::size_t kPieceBytes = std::size_t{4} << 20;
constexpr std::size_t kFewestToSweep = 64;

std::string on_host(Device device, const void* memory, const Dims& shape, const Dims& strides) {
  const Buffer source(memory, u8, shape, {.strides = strides, .device = device});
  std::string bytes(static_cast<std::size_t>(source.element_count()), '\0');
  copy(source, Buffer(static_cast<void*>(bytes.data()), u8, shape));
  return bytes;
}

std::string on_host(Device device, const void* memory, std::size_t bytes) {
  return on_host(device, memory, {static_cast<std::int64_t>(bytes)}, {1});
}

std::size_t hash_of(Device device, const void* memory, std::size_t bytes) {
  const std::int64_t step = static_cast<std::int64_t>(bytes) / kSamples;
  return std::hash<std::string>()(
      step <= kSampleBytes ? on_host(device, memory, bytes)
                           : on_host(device, memory, {kSamples, kSampleBytes}, {step, 1}));
}

bool are_equal(Device device, const void* a, const void* b, std::size_t bytes) {
  if (device == Device::cpu()) return std::memcmp(a, b, bytes) == 0;
  for (std::size_t done = 0; done < bytes; done += kPieceBytes) {
    const auto piece_of = [&](const void* memory) {
      return on_host(device, static_cast<const std::byte*>(memory) + done,
                     std::min(kPieceBytes, bytes - done));
    };
    if (piece_of(a) != piece_of(b)) return false;
  }
  return true;
}

struct Entry {
  Device device;
  std::size_t bytes;
  std::weak_ptr<void> memory;
};

class Pool {
 public:
  std::vector<Entry> find(std::size_t hash) {
    std::vector<Entry> found;
    with_entries([&](const Entries& entries) {
      for (auto [entry, end] = entries.equal_range(hash); entry != end; ++entry)
        found.push_back(entry->second);
    });
    return found;
  }

  void add(std::size_t hash, Entry entry) {
    with_entries([&](Entries& entries) {
      if (entries.size() >= sweep_at_) {
        std::erase_if(entries, [](const auto& each) { return each.second.memory.expired(); });
        sweep_at_ = std::max(2 * entries.size(), kFewestToSweep);
      }
      entries.emplace(hash, std::move(entry));
    });
  }

 private:
  using Entries = std::unordered_multimap<std::size_t, Entry>;

  // They are out of the pool while they are in use. So a child that is forked meanwhile starts
  // with none, and not with some that are half changed.
  void with_entries(const auto& use) {
    const std::scoped_lock lock(lock_);
    std::unique_ptr<Entries> entries(entries_.exchange(nullptr));
    if (!entries) entries = std::make_unique<Entries>();
    use(*entries);
    entries_ = entries.release();
  }

  ProcessLock lock_;
  std::atomic<Entries*> entries_ = nullptr;
  std::size_t sweep_at_ = kFewestToSweep;
};

constinit Pool pool;

}  // namespace

std::shared_ptr<void> intern_constant(Device device, std::shared_ptr<void> memory,
                                      std::size_t bytes) {
  const std::size_t hash = hash_of(device, memory.get(), bytes);
  // Two threads that bring the same new bytes at the same moment may each keep their own.
  for (const Entry& entry : pool.find(hash)) {
    if (entry.device != device || entry.bytes != bytes) continue;
    std::shared_ptr<void> held = entry.memory.lock();
    if (held && are_equal(device, held.get(), memory.get(), bytes)) return held;
  }
  pool.add(hash, {device, bytes, memory});
  return memory;
}

}  // namespace kiln::runtime
