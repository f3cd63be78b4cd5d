#include "tuner/measure/cache_flusher.h"

#include <fmt/core.h>
#include <kiln/program.h>

#include <cstddef>
#include <cstring>

#include "runtime/registry.h"

namespace kiln::tuner {
namespace {

constexpr std::int64_t kRow = 4096;
constexpr std::int64_t kRowBytes = kRow * 4;

std::int64_t filler_rows(Device device, int threads) {
  const std::int64_t bytes = runtime::runtime_of(device).cache_bytes(device, threads);
  return (2 * bytes / kRowBytes) + 1;
}

}  // namespace

CacheFlusher::CacheFlusher(Device device, int threads)
    : filler_(device, f32, {filler_rows(device, threads), kRow}) {
  if (device != Device::cpu()) return;
  // Pages that were never written are all one page.
  const std::int64_t rows = filler_.shape()[0];
  std::memset(filler_.data(), 0x3c, rows * kRowBytes);
  sums_.emplace(f32, Dims(rows));
  reader_ = compile(parse(fmt::format("input X: f32[{0}, {1}]\nindex i < {0}, k < {1}\n"
                                      "s(i) = sum(k, X(i, k))\noutput s",
                                      rows, kRow)),
                    device, {.threads = threads, .cache = {.mode = CacheMode::off}});
}

void CacheFlusher::operator()() {
  if (reader_) return (*reader_)({filler_}, {sums_.value()});
  const Device device = filler_.device();
  const auto bytes = static_cast<std::size_t>(filler_.shape()[0] * kRowBytes);
  runtime::runtime_of(device).fill(device, {static_cast<std::byte*>(filler_.data()), bytes}, {});
}

}  // namespace kiln::tuner
