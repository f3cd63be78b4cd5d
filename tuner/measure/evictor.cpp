#include "tuner/measure/evictor.h"

#include <fmt/core.h>
#include <kiln/program.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>

#include "runtime/cuda/gpu.h"

namespace kiln::tuner {
namespace {

constexpr std::int64_t kRow = 4096;
constexpr std::int64_t kRowBytes = kRow * 4;

/// For a system that does not tell.
constexpr std::int64_t kUsualCacheBytes = std::int64_t{64} << 20;

/// Those in a mask such as "00ff,0000000f".
int processors_in(const std::string& mask) {
  int count = 0;
  for (const char digit : mask) {
    const std::size_t value = std::string_view("0123456789abcdef").find(digit);
    if (value != std::string_view::npos) count += std::popcount(value);
  }
  return count;
}

/// Of every level, as far as `threads` adjacent processors have them.
std::int64_t host_cache_bytes(int threads) {
  std::int64_t bytes = 0;
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    std::int64_t kib = 0;
    if (!(std::ifstream(folder + "size") >> kib)) break;
    std::string mask;
    std::ifstream(folder + "shared_cpu_map") >> mask;
    const int sharers = std::max(processors_in(mask), 1);
    bytes += kib * 1024 * ((threads + sharers - 1) / sharers);
  }
  return bytes > 0 ? bytes : kUsualCacheBytes;
}

std::int64_t gpu_cache_bytes(int gpu) {
  constexpr auto kL2Bytes = static_cast<cuda::Attribute>(38);
  int bytes = 0;
  cuda::driver().device_attribute(&bytes, kL2Bytes, gpu);
  return bytes;
}

std::int64_t filler_rows(Device device, int threads) {
  const std::int64_t bytes =
      device == Device::cpu() ? host_cache_bytes(threads) : gpu_cache_bytes(device.ordinal());
  return (2 * bytes / kRowBytes) + 1;
}

}  // namespace

Evictor::Evictor(Device device, int threads)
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

void Evictor::operator()() {
  if (reader_) return (*reader_)({filler_}, {sums_.value()});
  const cuda::Scope scope(filler_.device().ordinal());
  cuda::driver().fill(filler_.data(), 0, filler_.shape()[0] * kRowBytes, nullptr);
}

}  // namespace kiln::tuner
