// The loops that the schedule guide shows are the loops that its schedules give.
#include <gtest/gtest.h>

#include "support/files.h"
#include "tests/compiler/support.h"

namespace kiln::testing {
namespace {

TEST(Guide, ShowsTheRealLoops) {
  const std::string guide = read_file(KILN_SOURCE_DIR "/docs/schedules.md", 1 << 20);
  std::string program;
  std::string schedule;
  int examples = 0;
  for (std::size_t fence = guide.find("```"); fence != std::string::npos;) {
    const std::size_t first_line = guide.find('\n', fence) + 1;
    const std::size_t end = guide.find("```", first_line);
    const std::string kind = guide.substr(fence + 3, first_line - fence - 4);
    const std::string block = guide.substr(first_line, end - first_line);
    if (kind == "kiln") program = block;
    if (kind == "schedule") schedule = block;
    if (kind == "loops") {
      EXPECT_EQ(Lowered(parse(program), schedule).text(), block) << schedule;
      ++examples;
    }
    fence = guide.find("```", end + 3);
  }
  EXPECT_GE(examples, 10);
}

}  // namespace
}  // namespace kiln::testing
