// The limit that control groups put on this process's memory.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace kiln {

/// The tightest limit, in bytes, of this process's cgroups and their ancestors. `root` is where
/// /proc and /sys are found.
std::optional<std::size_t> cgroup_memory_limit(const std::string& root = "");

}  // namespace kiln
