#include "runtime/cuda/target.h"

#include <algorithm>
#include <array>

#include "runtime/cuda/gpu.h"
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

/// `wanted` is nothing for the GPU's own architecture.
Target target_on(int ordinal, const std::optional<targets::Gpu>& wanted) {
  const Properties own = properties(ordinal);
  const int oldest = wanted.value_or(kTypical.front()).capability;
  if (own.capability < oldest) {
    fail(ErrorCode::device,
         "cuda:{} cannot be used: {} is sm_{}, and the code needs sm_{} or later", ordinal,
         own.name, own.capability, oldest);
  }
  targets::Gpu gpu{own.capability, own.multiprocessors, own.shared_bytes};
  if (wanted) {
    gpu.capability = wanted->capability;
    // Code for sm_90 may use warpgroups, which a later chip lacks. Without them it is sm_89's.
    if (gpu.capability == 90 && own.capability != 90) gpu.capability = 89;
    gpu.shared_bytes = std::min(gpu.shared_bytes, wanted->shared_bytes);
  }
  return {gpu, fmt::format("{} sm_{}", own.name, gpu.capability), ordinal};
}

Target target_named(int ordinal, std::string_view name) {
  if (name.empty() || name == "host") return target_on(ordinal, std::nullopt);
  const targets::Gpu typical = typical_gpu(name);
  try {
    return target_on(ordinal, typical);
  } catch (const Error& error) {
    return {.gpu = typical, .chip = std::string(name), .obstacle = error.what()};
  }
}

}  // namespace

bool is_architecture(std::string_view name) { return name.starts_with("sm_"); }

targets::Gpu typical_gpu(std::string_view architecture) {
  std::string names;
  for (const targets::Gpu& gpu : kTypical) {
    const std::string name = fmt::format("sm_{}", gpu.capability);
    if (name == architecture) return gpu;
    names += ", " + name;
  }
  fail(ErrorCode::device, "'{}' is not a target for CUDA; those are host{}", architecture, names);
}

Target find_target(int ordinal, std::string_view name, bool tf32) {
  Target target = target_named(ordinal, name);
  target.gpu.tf32 = tf32;
  return target;
}

}  // namespace kiln::cuda
