#include "codegen/llvm/host.h"

#include <llvm-c/TargetMachine.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <vector>

#include "codegen/llvm/llvm_support.h"
#include "support/fail.h"

namespace kiln::cpu {
namespace {

#ifdef __aarch64__
constexpr bool kHostIsArm = true;
#else
constexpr bool kHostIsArm = false;
#endif

/// For a system that does not tell.
constexpr std::int64_t kUsualTotalCacheBytes = std::int64_t{64} << 20;

struct Cache {
  int level = 0;
  std::string kind;
  std::int64_t bytes = 0;
  /// The processors that share it, as a mask such as "00ff,0000000f".
  std::string sharers;
};

/// Those of the first core, as far as the system tells.
std::vector<Cache> first_cores_caches() {
  std::vector<Cache> caches;
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    Cache cache;
    if (!(std::ifstream(folder + "level") >> cache.level)) return caches;
    std::int64_t kib = 0;
    std::ifstream(folder + "size") >> kib;
    cache.bytes = kib * 1024;
    std::ifstream(folder + "type") >> cache.kind;
    std::ifstream(folder + "shared_cpu_map") >> cache.sharers;
    caches.push_back(std::move(cache));
  }
}

/// 0 if the system does not tell.
std::int64_t data_cache_bytes(const std::vector<Cache>& caches, int level) {
  for (const Cache& cache : caches) {
    if (cache.level == level && cache.kind != "Instruction" && cache.bytes > 0) return cache.bytes;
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

int processors_in(std::string_view mask) {
  int count = 0;
  for (const char digit : mask) {
    const std::size_t value = std::string_view("0123456789abcdef").find(digit);
    if (value != std::string_view::npos) count += std::popcount(value);
  }
  return count;
}

struct Host {
  std::string core = take_message(LLVMGetHostCPUName());
  std::string features = take_message(LLVMGetHostCPUFeatures());
  std::string model = model_name(core);
  std::vector<Cache> caches = first_cores_caches();
  std::int64_t l1_bytes = data_cache_bytes(caches, 1);
  std::int64_t l2_bytes = data_cache_bytes(caches, 2);
};

const Host& host() {
  static const Host kHost;
  return kHost;
}

bool can_run(const Target& target) {
  if (target.isa == Isa::neon) return kHostIsArm;
  return !kHostIsArm && holds_all(host().features, target.features);
}

/// With this processor's core and caches, if it can run the code.
Target fitted_to_host(Target target) {
  target.runs_here = can_run(target);
  if (!target.runs_here) return target;
  if (host().core != "generic") target.tuning = host().core;
  target.chip = fmt::format("{}, {}", host().model, name_of(target.isa));
  if (host().l1_bytes > 0) target.l1_bytes = host().l1_bytes;
  if (host().l2_bytes > 0) target.l2_bytes = host().l2_bytes;
  return target;
}

Target best_runnable() {
  for (const Isa isa : {Isa::neon, Isa::avx512, Isa::avx2, Isa::sse2}) {
    if (Target target = typical_target(name_of(isa)); can_run(target)) return target;
  }
  fail(ErrorCode::device, "this processor has neither SSE2 nor NEON");
}

/// Built from features and not from the core's name, which implies some that a hypervisor or the
/// kernel may have turned off.
Target host_target() {
  Target target = fitted_to_host(best_runnable());
  if (!host().features.empty()) target.features = host().features;
  // Its byte moves have only the old encoding, and stall for hundreds of cycles among AVX code.
  if (const std::size_t sse4a = target.features.find("+sse4a"); sse4a != std::string::npos)
    target.features[sse4a] = '-';
  return target;
}

}  // namespace

Target find_target(std::string_view name) {
  return name.empty() || name == "host" ? host_target() : fitted_to_host(typical_target(name));
}

std::int64_t total_cache_bytes(int threads) {
  std::int64_t bytes = 0;
  for (const Cache& cache : host().caches) {
    const int sharers = std::max(processors_in(cache.sharers), 1);
    bytes += cache.bytes * ((threads + sharers - 1) / sharers);
  }
  return bytes > 0 ? bytes : kUsualTotalCacheBytes;
}

}  // namespace kiln::cpu
