// What each release stored, and the commands that were written for it, under today's Kiln.
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "jit/records.h"
#include "tests/common/command_line.h"
#include "tests/programs/compiling.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

class Release : public testing::CommandLineTest, public ::testing::WithParamInterface<const char*> {
 protected:
  Release() {
    fs::copy(fs::path(KILN_SOURCE_DIR) / "tests/compatibility" / GetParam(), folder.path());
    fs::permissions(folder.path("cache.db"), fs::perms::owner_read | fs::perms::owner_write);
  }

  [[nodiscard]] Program program(const std::string& name) const {
    return parse(folder.read(name + ".kiln"));
  }

  /// Returns where the schedule came from.
  static ScheduleOrigin expect_right(const Program& program, const CompileOptions& options) {
    const jit::Request request = jit::make_request(program, Device::cpu(), options);
    const planner::Problem& problem = request.problem;
    std::vector<Array> inputs;
    for (int input = 0; input < problem.program->input_count; ++input) {
      const DType type = program.inputs()[input].type;
      const Dims shape = runtime::shape_of(*problem.program, input, problem.typical);
      inputs.push_back(testing::small_integers(type, shape, input));
    }
    const Kernel kernel = compile(program, Device::cpu(), options);
    const std::vector<Buffer> buffers(inputs.begin(), inputs.end());
    EXPECT_EQ(testing::mismatch(kernel, program, buffers, problem.typical), "");
    return kernel.origin();
  }
};

TEST_P(Release, ItsCacheOpensWhole) {
  EXPECT_EQ(result_of("cache verify --cache cache.db")["records"],
            json::parse(folder.read("verified.json"))["records"]);
  EXPECT_EQ(json::parse(kiln("cache export --cache cache.db").out)["tunings"],
            json::parse(folder.read("tunings.json"))["tunings"]);
}

TEST_P(Release, ItsTuningsAreFoundForItsProgramsAndGiveRightAnswers) {
  CompileOptions options = {.threads = 2, .cache = {.path = aside.path("cache.db")}};
  json exported = json::parse(folder.read("tunings.json"));
  for (json& tuning : exported["tunings"]) {
    tuning["chip"] =
        jit::tuning_key(jit::make_request(program("layer"), Device::cpu(), options)).chip;
  }
  folder.write("here.json", exported.dump());
  EXPECT_EQ(result_of("cache import here.json")["imported"], 2);
  EXPECT_EQ(expect_right(program("layer"), options), ScheduleOrigin::tuned);
  options.sizes = {{"N", 12}, {"D", 8}};
  EXPECT_EQ(expect_right(program("language"), options), ScheduleOrigin::tuned);
}

TEST_P(Release, ItsSchedulesAreFollowed) {
  for (const char* name : {"fused.schedule", "apart.schedule"}) {
    const CompileOptions options = {.schedule = parse_schedule(folder.read(name), name),
                                    .cache = {.mode = CacheMode::off}};
    EXPECT_EQ(expect_right(program("layer"), options), ScheduleOrigin::given) << name;
  }
}

TEST_P(Release, ItsCommandsWork) {
  save_array(folder.path("X.npy"), testing::fractions(f32, {24, 32}));
  save_array(folder.path("W.npy"), Array(f32, {32, 40}));
  save_array(folder.path("bias.npy"), Array(f32, {40}));
  const testing::Outcome outcome = shell("sh commands.sh");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(testing::numbers_in(load_array(folder.path("Y.npy"))),
              ::testing::Each(::testing::DoubleNear(1.0 / 40, 1e-8)));
}

INSTANTIATE_TEST_SUITE_P(Each, Release, ::testing::Values("0.1"));

}  // namespace
}  // namespace kiln
