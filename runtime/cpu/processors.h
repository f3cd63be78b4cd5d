// How many processors this process may keep busy.
#pragma once

#include <optional>
#include <string>

namespace kiln::runtime {

inline constexpr int kMaxThreads = 1024;

/// The processors in the affinity mask, or fewer under a cgroup's quota. At least 1.
int available_threads();

/// The tightest CPU quota, in processors rounded up, of this process's cgroups (version 1 or 2) and
/// their ancestors. `root` is where /proc and /sys are found.
std::optional<int> cgroup_quota(const std::string& root = "");

/// `requested`, or `otherwise` if that is 0. Throws ErrorCode::argument if it is out of range.
int thread_count(int requested, int otherwise);

}  // namespace kiln::runtime
