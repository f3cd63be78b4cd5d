#include "targets/cuda.h"

#include <array>

#include "support/fail.h"

namespace kiln::cuda {
namespace {

constexpr std::int64_t kKilobyte = 1024;

constexpr std::array<targets::Gpu, 7> kTypical = {{
    {75, 40, 64 * kKilobyte},     // T4
    {80, 108, 163 * kKilobyte},   // A100
    {86, 82, 99 * kKilobyte},     // RTX 3090
    {89, 128, 99 * kKilobyte},    // RTX 4090
    {90, 132, 227 * kKilobyte},   // H100
    {100, 148, 227 * kKilobyte},  // B200
    {120, 170, 99 * kKilobyte},   // RTX 5090
}};
static_assert(kTypical.front().capability == kOldestCapability);

}  // namespace

targets::Gpu typical_gpu(std::string_view architecture) {
  std::string names;
  for (const targets::Gpu& gpu : kTypical) {
    const std::string name = fmt::format("sm_{}", gpu.capability);
    if (name == architecture) return gpu;
    names += ", " + name;
  }
  fail(ErrorCode::device, "'{}' is not a target for CUDA; those are host{}", architecture, names);
}

}  // namespace kiln::cuda
