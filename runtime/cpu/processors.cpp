#include "runtime/cpu/processors.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

#include "support/cgroups.h"
#include "support/fail.h"

namespace kiln::runtime {
namespace {

/// Version 2 keeps both numbers in one file, and version 1 in two. No limit is "max" or -1.
std::optional<int> quota_in(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (std::ifstream both(folder + "/cpu.max"); both) {
    both >> quota >> period;
  } else {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<std::int64_t>(((quota - 1) / period) + 1, kMaxThreads));
}

int processors_in_mask() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
  return static_cast<int>(std::thread::hardware_concurrency());
}

}  // namespace

std::optional<int> cgroup_quota(const std::string& root) {
  std::optional<int> tightest;
  for (const std::string& folder : cgroup_folders("cpu", root)) {
    const std::optional<int> quota = quota_in(folder);
    if (quota && (!tightest || *quota < *tightest)) tightest = quota;
  }
  return tightest;
}

int available_threads() {
  static const int limit = cgroup_quota().value_or(kMaxThreads);
  return std::clamp(processors_in_mask(), 1, limit);
}

int thread_count(int requested, int otherwise) {
  if (requested < 0 || requested > kMaxThreads) {
    fail(ErrorCode::argument, "the thread count is {}, but must be from 1 to {}, or 0 to choose",
         requested, kMaxThreads);
  }
  return requested == 0 ? otherwise : requested;
}

}  // namespace kiln::runtime
