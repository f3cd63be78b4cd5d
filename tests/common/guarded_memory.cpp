#include "tests/common/guarded_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "support/copy.h"
#include "support/fail.h"

namespace kiln::testing {
namespace {

std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

Dims strides_of(const Dims& shape, std::int64_t gap) {
  Dims strides = shape;
  std::int64_t stride = 1;
  for (std::size_t n = shape.size(); n-- > 0;) {
    strides[n] = stride;
    stride = stride * shape[n] + gap;
  }
  return strides;
}

std::size_t span_of(DType type, const Dims& shape, std::int64_t gap) {
  std::int64_t last = 0;
  for (std::size_t n = 0; n < shape.size(); ++n) {
    if (shape[n] == 0) return 0;
    last += (shape[n] - 1) * strides_of(shape, gap)[n];
  }
  return (last + 1) * size_of(type);
}

}  // namespace

GuardedMemory::GuardedMemory(std::size_t bytes, bool flush_with_end) {
  const std::size_t page = page_bytes();
  const std::size_t usable = (bytes + page - 1) / page * page;
  void* start = mmap(nullptr, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  expect(start != MAP_FAILED, "no memory for a guarded array");
  mapping_ = {static_cast<std::byte*>(start), usable + 2 * page};
  expect(mprotect(mapping_.data() + page, usable, PROT_READ | PROT_WRITE) == 0, "mprotect failed");
  std::memset(mapping_.data() + page, static_cast<int>(kPoison), usable);
  bytes_ = mapping_.subspan(page + (flush_with_end ? usable - bytes : 0), bytes);
}

GuardedMemory::~GuardedMemory() { munmap(mapping_.data(), mapping_.size()); }

std::size_t GuardedMemory::count_touched() const {
  const auto pages = mapping_.subspan(page_bytes(), mapping_.size() - 2 * page_bytes());
  return pages.size() - std::count(pages.data(), pages.data() + pages.size(), kPoison);
}

GuardedArray::GuardedArray(DType type, const Dims& shape, std::int64_t gap, bool flush_with_end)
    : memory_(span_of(type, shape, gap), flush_with_end),
      buffer_(static_cast<void*>(memory_.bytes().data()), type, shape,
              {.strides = strides_of(shape, gap)}) {}

bool GuardedArray::was_overrun() const {
  const GuardedArray poison(buffer_.type(), buffer_.shape(), 0, false);
  copy_elements(poison.buffer(), buffer_);
  return memory_.count_touched() != 0;
}

}  // namespace kiln::testing
