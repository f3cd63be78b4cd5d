// The control groups that limit this process.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// The folders of this process's cgroups (version 1 or 2) for a controller such as "cpu", and of
/// their ancestors, whose limits bind it too. `root` is where /proc and /sys are found.
std::vector<std::string> cgroup_folders(std::string_view controller, const std::string& root = "");

/// The tightest limit of those on memory, in bytes.
std::optional<std::size_t> cgroup_memory_limit(const std::string& root = "");

}  // namespace kiln
