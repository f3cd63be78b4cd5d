#include "support/cgroups.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

namespace kiln {

std::vector<std::string> cgroup_folders(std::string_view controller, const std::string& root) {
  std::vector<std::string> folders;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "number:controllers:path", with no controllers in version 2.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() &&
        ("," + controllers + ",").find(fmt::format(",{},", controller)) == std::string::npos) {
      continue;
    }
    // A container often sees its own group at the mount point, so the walk ends there.
    const std::string mount = fmt::format("{}/sys/fs/cgroup/{}", root, controllers);
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      folders.push_back(mount + path);
      if (path.find('/') == std::string::npos) break;
    }
  }
  return folders;
}

std::optional<std::size_t> cgroup_memory_limit(const std::string& root) {
  std::optional<std::size_t> tightest;
  for (const std::string& folder : cgroup_folders("memory", root)) {
    // No limit is "max" in version 2, and a huge number in version 1.
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (std::size_t limit = 0; std::ifstream(folder + file) >> limit) {
        tightest = std::min(limit, tightest.value_or(limit));
      }
    }
  }
  return tightest;
}

}  // namespace kiln
