#include "support/cgroups.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <map>

#include "tests/common/scratch.h"

namespace kiln {
namespace {

std::optional<std::size_t> limit_with(const std::map<std::string, std::string>& files) {
  const testing::ScratchFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories(std::filesystem::path(root.path(name)).parent_path());
    root.write(name, text);
  }
  return cgroup_memory_limit(root.path());
}

TEST(Cgroups, TheTightestMemoryLimitOfAnyAncestorCounts) {
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/\n"}, {"sys/fs/cgroup/memory.max", "max\n"}}),
            std::nullopt);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "0::/slurm/job/step\n"},
                        {"sys/fs/cgroup/slurm/job/step/memory.max", "max\n"},
                        {"sys/fs/cgroup/slurm/job/memory.max", "4096\n"},
                        {"sys/fs/cgroup/slurm/memory.max", "8192\n"}}),
            4096);
  EXPECT_EQ(limit_with({{"proc/self/cgroup", "5:cpu:/other\n4:memory:/job\n"},
                        {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "2048\n"},
                        {"sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
            2048);
}

}  // namespace
}  // namespace kiln
