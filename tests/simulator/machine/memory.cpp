#include "tests/simulator/machine/memory.h"

#include <fmt/core.h>

#include <cstring>

#include "tests/simulator/status.h"

namespace simulator {
namespace {

constexpr Word kAlignment = 256;  // All that the driver promises, and so all that is given.
constexpr Word kGap = 16 << 20;

}  // namespace

Allocation& GlobalMemory::allocate(Word size, bool on_host) {
  if (size > kCapacity - used_) throw Fault{kOutOfMemory};
  Allocation made{{.size = size}, {}, on_host};
  made.storage.reset(size + kAlignment);
  made.bytes = made.storage.bytes();
  if (on_host) {
    made.bytes = made.bytes + -reinterpret_cast<Word>(made.bytes.data) % kAlignment;
    made.start = reinterpret_cast<Word>(made.bytes.data);
    // What the host writes cannot be seen.
    std::memset(made.bytes.poison, 0, size);
  } else {
    made.start = round_up(next_ + kGap, kGap) + kAlignment;
    next_ = made.start + size;
  }
  used_ += size;
  const Word start = made.start;
  return allocations_[start] = std::move(made);
}

void GlobalMemory::free(const Allocation& allocation) {
  used_ -= allocation.size;
  allocations_.erase(allocations_.find(allocation.start));
}

void GlobalMemory::free_all() {
  allocations_.clear();
  used_ = 0;
}

Allocation* GlobalMemory::find(Word address) {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& before = (--after)->second;
  return before.holds(address, 1) ? &before : nullptr;
}

std::string GlobalMemory::describe(Word address) const {
  for (const auto& [start, allocation] : allocations_) {
    if (address + kGap / 2 - start < allocation.size + kGap) {
      return fmt::format("offset {} of the {}-byte allocation at {:#x}",
                         static_cast<int64_t>(address - start), allocation.size, start);
    }
  }
  return fmt::format("{:#x}, which is near no live allocation", address);
}

}  // namespace simulator
