#include "tuner/measure/cache_flusher.h"

#include <fmt/core.h>
#include <kiln/program.h>

#include <algorithm>
#include <cstring>

#include "runtime/registry.h"

namespace kiln::tuner {
namespace {

constexpr std::int64_t kRow = 1024;
constexpr std::int64_t kRowBytes = kRow * 4;

}  // namespace

std::int64_t CacheFlusher::bytes_to_empty(Device device, int threads) {
  return 2 * runtime::runtime_of(device).cache_bytes(device, threads);
}

DeviceArray& CacheFlusher::filler() {
  if (filler_) return *filler_;
  const std::int64_t bytes = bytes_to_empty(device_, threads_);
  DeviceArray& filler = filler_.emplace(device_, u8, Dims(bytes));
  if (device_ != Device::cpu()) return filler;
  // Pages that were never written are all one page.
  std::memset(filler.data(), 0x3c, bytes);
  sums_.emplace(i32, Dims(bytes / kRowBytes));
  // Of integers, since some bits are floats that are slow to work with.
  reader_ =
      compile(parse(fmt::format("size R = 4096\ninput X: i32[R, {0}]\nindex i < R, k < {0}\n"
                                "s(i) = max_over(k, X(i, k))\noutput s",
                                kRow)),
              device_, {.threads = threads_, .cache = {.mode = CacheMode::off}, .max_variants = 0});
  return filler;
}

void CacheFlusher::evict(std::int64_t bytes) {
  if (bytes == 0) return;
  const std::span memory(static_cast<std::byte*>(filler().data()),
                         std::min(bytes, filler().element_count()));
  if (reader_) return warm(memory);
  runtime::runtime_of(device_).fill(device_, memory, {});
}

void CacheFlusher::warm(std::span<const std::byte> memory) {
  const std::int64_t bytes = std::min<std::int64_t>(std::ssize(memory), filler().element_count());
  const void* const start = memory.data();
  if (reader_) {
    const std::int64_t rows = bytes / kRowBytes;
    if (rows == 0) return;
    (*reader_)({Buffer(start, i32, {rows, kRow})}, {Buffer(sums_.value().data(), i32, Dims(rows))});
  } else if (bytes > 0) {
    const BufferOptions place{.device = device_};
    copy(Buffer(start, u8, Dims(bytes), place), Buffer(filler().data(), u8, Dims(bytes), place));
  }
}

}  // namespace kiln::tuner
