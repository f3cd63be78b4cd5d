#include "support/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "support/cgroups.h"
#include "support/fail.h"

namespace kiln {
namespace {

constexpr std::size_t kCacheLine = 64;
constexpr std::size_t kHugePage = std::size_t{2} << 20;
// A smaller block would waste much of its last page.
constexpr std::size_t kLeastMappedPages = 16;

constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

// A huge page must start at a multiple of its size, so map one more and trim both ends.
void* map_huge_pages(std::size_t bytes, std::size_t unit = kHugePage) {
  if (bytes > PTRDIFF_MAX) return nullptr;
  const std::size_t length = round_up(bytes, unit);
  void* mapping =
      mmap(nullptr, length + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto address = reinterpret_cast<std::uintptr_t>(mapping);
  const std::size_t head = round_up(address, kHugePage) - address;
  char* start = static_cast<char*>(mapping) + head;
  if (head != 0) munmap(mapping, head);
  munmap(start + length, kHugePage - head);
  madvise(start, length, MADV_HUGEPAGE);
  return start;
}

void* allocate_small(std::size_t bytes) {
  const std::size_t length = round_up(bytes == 0 ? 1 : bytes, kCacheLine);
  void* memory = std::aligned_alloc(kCacheLine, length);
  return memory != nullptr ? std::memset(memory, 0, length) : nullptr;
}

}  // namespace

void* allocate_zeroed(std::size_t bytes) {
  void* memory = bytes >= kHugePage ? map_huge_pages(bytes) : allocate_small(bytes);
  if (memory == nullptr)
    fail(ErrorCode::resource, "out of memory: cannot allocate {} bytes", bytes);
  return memory;
}

void release(void* memory, std::size_t bytes) {
  if (bytes >= kHugePage) {
    munmap(memory, round_up(bytes, kHugePage));
  } else {
    std::free(memory);
  }
}

std::vector<std::shared_ptr<void>> allocate_each(std::span<const std::size_t> sizes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const auto length_of = [&](std::size_t bytes) {
    return bytes < std::min(kLeastMappedPages * page, kHugePage) ? 0 : round_up(bytes, page);
  };
  std::size_t total = 0;
  for (const std::size_t bytes : sizes) total += length_of(bytes);
  char* next = total > 0 ? static_cast<char*>(map_huge_pages(total, page)) : nullptr;
  if (total > 0 && next == nullptr)
    fail(ErrorCode::resource, "out of memory: cannot allocate {} bytes", total);

  std::vector<std::shared_ptr<void>> blocks;
  try {
    blocks.reserve(sizes.size());
    for (const std::size_t bytes : sizes) {
      if (const std::size_t length = length_of(bytes); length > 0) {
        total -= length;
        blocks.emplace_back(std::exchange(next, next + length),
                            [length](void* memory) { munmap(memory, length); });
      } else {
        blocks.emplace_back(allocate_zeroed(bytes),
                            [bytes](void* memory) { release(memory, bytes); });
      }
    }
  } catch (...) {
    if (total > 0) munmap(next, total);
    throw;
  }
  return blocks;
}

void require_headroom(std::size_t bytes, std::string_view purpose) {
  void* trial = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (trial == MAP_FAILED) {
    fail(ErrorCode::resource, "out of memory: {} MiB must be free to {}", bytes >> 20, purpose);
  }
  munmap(trial, bytes);
}

std::size_t total_memory() {
  const auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return std::min(bytes, cgroup_memory_limit().value_or(bytes));
}

}  // namespace kiln
