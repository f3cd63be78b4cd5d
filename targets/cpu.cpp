#include "targets/cpu.h"

#include <algorithm>
#include <array>

#include "support/fail.h"

namespace kiln::cpu {
namespace {

struct Level {
  Isa isa;
  std::string_view name;
  std::string_view processor;
  /// LLVM's generic ARM core runs in order, and the code scheduled for it spills.
  std::string_view tuning;
  /// What it adds to the level before it, in the same architecture.
  std::string_view features;
  int vector_bytes;
  int vector_registers;
  /// Of a typical chip, for when the real one is not known.
  std::int64_t l1_kib;
  std::int64_t l2_kib;
};

// In the order of Isa.
constexpr std::array<Level, 4> kLevels = {{
    {Isa::sse2, "sse2", "x86-64", "generic", "+sse2", 16, 16, 32, 256},
    {Isa::avx2, "avx2", "x86-64-v3", "x86-64-v3",
     "+cx16,+sahf,+popcnt,+sse3,+ssse3,+sse4.1,+sse4.2,+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,"
     "+movbe,+xsave",
     32, 16, 32, 512},
    {Isa::avx512, "avx512", "x86-64-v4", "x86-64-v4",
     "+avx512f,+avx512bw,+avx512cd,+avx512dq,+avx512vl", 64, 32, 32, 1024},
    {Isa::neon, "neon", "generic", "neoverse-v1", "+neon", 16, 32, 64, 1024},
}};

std::string features_of(const Level& level) {
  if (level.isa == Isa::sse2 || level.isa == Isa::neon) return std::string(level.features);
  const Level& before = kLevels.at(static_cast<std::size_t>(level.isa) - 1);
  return fmt::format("{},{}", features_of(before), level.features);
}

Target target_at(const Level& level) {
  return {
      .isa = level.isa,
      .triple = level.isa == Isa::neon ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu",
      .processor = std::string(level.processor),
      .features = features_of(level),
      .tuning = std::string(level.tuning),
      .vector_bytes = level.vector_bytes,
      .vector_registers = level.vector_registers,
      .l1_bytes = level.l1_kib * 1024,
      .l2_bytes = level.l2_kib * 1024,
      .chip = fmt::format("generic, {}", level.name),
  };
}

}  // namespace

Target typical_target(std::string_view name) {
  for (const Level& level : kLevels) {
    if (level.name == name) return target_at(level);
  }
  fail(ErrorCode::device,
       "there is no CPU target '{}'; the choices are host, sse2, avx2, avx512 and neon", name);
}

std::string_view name_of(Isa isa) { return kLevels.at(static_cast<std::size_t>(isa)).name; }

bool holds_all(std::string_view list, std::string_view items) {
  const std::string delimited = fmt::format(",{},", list);
  while (!items.empty()) {
    const std::string_view item = items.substr(0, items.find(','));
    if (delimited.find(fmt::format(",{},", item)) == std::string::npos) return false;
    items.remove_prefix(std::min(items.size(), item.size() + 1));
  }
  return true;
}

bool has_feature(const Target& target, std::string_view feature) {
  return holds_all(target.features, fmt::format("+{}", feature));
}

targets::Machine machine_of(const Target& target, int threads) {
  return {.vector_bytes = target.vector_bytes,
          .vector_registers = target.vector_registers,
          .features = target.features,
          .threads = threads,
          .l1_bytes = target.l1_bytes,
          .l2_bytes = target.l2_bytes};
}

}  // namespace kiln::cpu
