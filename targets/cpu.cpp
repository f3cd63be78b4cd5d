#include "targets/cpu.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "codegen/llvm/llvm_support.h"
#include "support/fail.h"

namespace kiln::cpu {
namespace {

#ifdef __aarch64__
constexpr bool kHostIsArm = true;
#else
constexpr bool kHostIsArm = false;
#endif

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

/// The bytes of the first core's data cache at a level, or 0 if the system does not tell.
std::int64_t cache_bytes(int level) {
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    int found_level = 0;
    std::string kind;
    std::int64_t kib = 0;
    if (!(std::ifstream(folder + "level") >> found_level)) break;
    std::ifstream(folder + "type") >> kind;
    std::ifstream(folder + "size") >> kib;
    if (found_level == level && kind != "Instruction" && kib > 0) return kib * 1024;
  }
#ifdef _SC_LEVEL2_CACHE_SIZE
  return std::max(0L, sysconf(level == 1 ? _SC_LEVEL1_DCACHE_SIZE : _SC_LEVEL2_CACHE_SIZE));
#else
  return 0;
#endif
}

/// The name that the chip gives itself. Virtual machines blur it and ARM chips have none, so LLVM's
/// name for the core goes with it.
std::string model_name(const std::string& core) {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line) && !line.empty();) {
    if (!line.starts_with("model name")) continue;
    const std::size_t first = line.find_first_not_of(": ", line.find(':'));
    if (first == std::string::npos) break;
    return fmt::format("{} ({})", line.substr(first, line.find_last_not_of(' ') + 1 - first), core);
  }
  return core;
}

struct Host {
  std::string core = take_message(LLVMGetHostCPUName());
  std::string features = take_message(LLVMGetHostCPUFeatures());
  std::string model = model_name(core);
  std::int64_t l1_bytes = cache_bytes(1);
  std::int64_t l2_bytes = cache_bytes(2);
};

const Host& host() {
  static const Host kHost;
  return kHost;
}

bool runs_here(const Level& level) {
  if (level.isa == Isa::neon) return kHostIsArm;
  return !kHostIsArm && holds_all(host().features, features_of(level));
}

Target target_at(const Level& level) {
  Target target{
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
      .runs_here = runs_here(level),
  };
  if (target.runs_here) {
    if (host().core != "generic") target.tuning = host().core;
    target.chip = fmt::format("{}, {}", host().model, level.name);
    if (host().l1_bytes > 0) target.l1_bytes = host().l1_bytes;
    if (host().l2_bytes > 0) target.l2_bytes = host().l2_bytes;
  }
  return target;
}

/// Built from features and not from the core's name, which implies some that a hypervisor or the
/// kernel may have turned off.
Target host_target() {
  const auto best = std::find_if(kLevels.rbegin(), kLevels.rend(), runs_here);
  if (best == kLevels.rend()) fail(ErrorCode::device, "this processor has neither SSE2 nor NEON");
  Target target = target_at(*best);
  if (!host().features.empty()) target.features = host().features;
  // Its byte moves have only the old encoding, and stall for hundreds of cycles among AVX code.
  if (const std::size_t sse4a = target.features.find("+sse4a"); sse4a != std::string::npos)
    target.features[sse4a] = '-';
  return target;
}

}  // namespace

Target find_target(std::string_view name) {
  if (name.empty() || name == "host") return host_target();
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

int dot_terms(const Target& target) {
  if (target.isa == Isa::neon) return 1;
  return has_feature(target, target.isa == Isa::avx512 ? "avx512vnni" : "avxvnni") ? 4 : 2;
}

bool has_matrix_unit(const Target& target) {
  return target.isa == Isa::avx512 && holds_all(target.features, "+avx512vnni,+amx-tile,+amx-int8");
}

std::string llvm_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

}  // namespace kiln::cpu
