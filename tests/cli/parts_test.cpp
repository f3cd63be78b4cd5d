// The commands on a program that is cut into parts.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/common/command_line.h"
#include "tests/common/layered_program.h"

namespace kiln {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class LargeProgram : public testing::CommandLineTest {
 protected:
  LargeProgram() { folder.write("model.kiln", testing::layered_program()); }
};

TEST_F(LargeProgram, IsTunedLookedUpAndExportedByParts) {
  const json before = result_of("cache show model.kiln");
  EXPECT_THAT(before["why_untuned"].dump(), HasSubstr("for the part "));
  ASSERT_GT(before["parts"].size(), 1);

  const json tuned = result_of("tune model.kiln --budget 1ms");
  EXPECT_EQ(tuned["parts"].size(), before["parts"].size());
  const json after = result_of("cache show model.kiln");
  EXPECT_EQ(after["has_code"], true);
  EXPECT_EQ(after["schedule_text"], tuned["schedule_text"]);

  EXPECT_EQ(result_of("cache export tunings.json")["exported"], tuned["parts"].size());
  result_of("cache import tunings.json --cache other.db");
  EXPECT_EQ(result_of("tune model.kiln --budget 1ms --cache other.db")["from_cache"], true);

  const std::string printed = kiln("tune model.kiln --budget 1ms").out;
  EXPECT_THAT(printed, HasSubstr("#  part    times  trials"));
  folder.write("winner.txt", printed);
  EXPECT_EQ(result_of("explain model.kiln --schedule winner.txt --no-measure")["schedule"],
            "given");
}

}  // namespace
}  // namespace kiln
