// The explanation of a large program.
#include <nlohmann/json.hpp>

#include "dsl/ir_of.h"
#include "tests/common/layered_program.h"
#include "tests/explain/support.h"
#include "tuner/measure/random_inputs.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const CompileOptions kOptions = {.sizes = {{"T", 24}}, .cache = {.mode = CacheMode::off}};

TEST(Parts, EqualStepsAreOneRowAndTheirWorkAddsUp) {
  const Explanation few = counted(parse(layered_program(16)));
  const Explanation many = counted(parse(layered_program(32)));
  ASSERT_EQ(few.parts().size(), many.parts().size());
  EXPECT_EQ(few.groups().size(), many.groups().size());

  double operations = 0;
  for (const Explanation::Part& part : many.parts()) {
    EXPECT_FALSE(part.seconds);
    for (const Explanation::Group& group : part.groups) {
      EXPECT_EQ(group.count, part.count);
      operations += group.count * group.operations;
    }
  }
  // Two products, a maximum and a residual in each block.
  EXPECT_EQ(operations, 16 * 24 * ((((4 * 32) + 1) * (48 + 96)) + (2 * 32)));
  EXPECT_TRUE(counted(sample("gemv")).parts().empty());
}

TEST(Parts, AreMeasuredAndShownInEveryReport) {
  const Program program = parse(layered_program());
  const Explanation explanation = explain(program, Device::cpu(), kOptions);
  ASSERT_TRUE(explanation.seconds()) << explanation;
  const std::vector<Explanation::Part> parts = explanation.parts();
  double shares = 0;
  for (const Explanation::Part& part : parts) {
    shares += part.share;
    EXPECT_GT(part.seconds.value_or(0), 0);
    for (const Explanation::Group& group : part.groups) EXPECT_TRUE(group.verdict);
  }
  EXPECT_NEAR(shares, 1, 1e-9);

  const std::string last = fmt::format("Part {0} of {0}: {1}, ", parts.size(), parts.back().name);
  for (const std::string& text : {to_string(explanation), to_html(explanation), explanation.loops(),
                                  explanation.source(), explanation.assembly()})
    EXPECT_THAT(text, AllOf(HasSubstr("Part 1 of "), HasSubstr(last)));
  const nlohmann::json json = nlohmann::json::parse(to_json(explanation));
  ASSERT_EQ(json["parts"].size(), parts.size());
  EXPECT_EQ(json["parts"].back()["count"], parts.back().count);
  EXPECT_EQ(json["parts"].back()["groups"].back(), json["groups"].size() - 1);
}

TEST(Parts, HaveTheScheduleAndTheWorkspaceOfTheKernel) {
  const Program program = parse(layered_program());
  const Explanation explanation = explain(program, Device::cpu(), kOptions, {.measure = false});
  const Kernel kernel = compile(program, Device::cpu(), kOptions);
  EXPECT_EQ(explanation.schedule(), kernel.schedule());

  const std::vector<Array> inputs = tuner::random_inputs(
      *ir::ir_of(program), std::vector<std::int64_t>{24}, tuner::Distribution::natural);
  const Kernel bound = kernel.bind(std::vector<Buffer>(inputs.begin() + 1, inputs.end()));
  // A call also asks for room to align the caller's memory.
  EXPECT_LT(bound.workspace_bytes({inputs[0]}) - explanation.workspace_bytes().value_or(0), 64);

  CompileOptions given = kOptions;
  given.schedule = explanation.schedule();
  const Explanation again = explain(program, Device::cpu(), given, {.measure = false});
  EXPECT_EQ(again.origin(), ScheduleOrigin::given);
  EXPECT_EQ(again.loops(), explanation.loops());
}

TEST(OnTheSimulator, EachPartListsItsKernels) {
  const Explanation explanation = explain(parse(layered_program()), Device::cuda(), kOptions);
  EXPECT_THAT(explanation.resources(), AllOf(HasSubstr("Part 2 of "), HasSubstr("kiln_call_0")));
  EXPECT_GT(explanation.workspace_bytes().value_or(0), 0);
  const nlohmann::json json = nlohmann::json::parse(to_json(explanation));
  EXPECT_EQ(json["kernels"].back()["part"], json["parts"].size() - 1);
}

}  // namespace
}  // namespace kiln::testing
