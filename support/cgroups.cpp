#include "support/cgroups.h"

#include <algorithm>
#include <fstream>

#include "support/cgroup_folders.h"

namespace kiln {

std::optional<std::size_t> cgroup_memory_limit(const std::string& root) {
  using Limit = std::optional<std::size_t>;
  const auto tighten = [](void* data, const char* folder) {
    Limit& tightest = *static_cast<Limit*>(data);
    // No limit is "max" in version 2, and a huge number in version 1.
    for (const char* file : {"/memory.max", "/memory.limit_in_bytes"}) {
      if (std::size_t limit = 0; std::ifstream(std::string(folder) + file) >> limit) {
        tightest = std::min(limit, tightest.value_or(limit));
      }
    }
  };
  Limit tightest;
  kiln_for_each_cgroup(root.c_str(), "memory", tighten, &tightest);
  return tightest;
}

}  // namespace kiln
