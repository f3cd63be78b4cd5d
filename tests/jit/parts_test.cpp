// compile() of programs that are large enough to be cut.
#include <gmock/gmock.h>
#include <kiln/kiln.h>

#include <thread>

#include "jit/parts.h"
#include "jit/records.h"
#include "tests/common/scratch.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"
#include "tests/programs/layered.h"

namespace kiln::jit {
namespace {

using testing::feed_forward;
using ::testing::HasSubstr;
using ::testing::Not;
using testing::numbers_in;
using testing::repeated;
using testing::replaced;
using testing::thrown;

constexpr int kLayers = 12;

// For kRows and any number of feed-forward layers.
std::vector<Array> inputs_of(int layers, std::int64_t rows = 5) {
  std::vector<Array> inputs;
  inputs.push_back(testing::fractions(f32, {rows, 16}));
  for (int n = 0; n < layers; ++n) {
    inputs.push_back(testing::fractions(f32, {16, 32}, 2 * n + 1));
    inputs.push_back(testing::fractions(f32, {32, 16}, 2 * n + 2));
  }
  return inputs;
}

std::vector<Buffer> views(const std::vector<Array>& arrays) {
  return {arrays.begin(), arrays.end()};
}

class Parts : public ::testing::Test {
 protected:
  [[nodiscard]] CompileOptions cached(CompileOptions options = {}) const {
    options.cache.path = folder_.path("cache.db");
    options.threads = 2;
    return options;
  }

  [[nodiscard]] Kernel kernel(const CompileOptions& options = {}) const {
    return compile(program_, Device::cpu(), cached(options));
  }

  [[nodiscard]] std::string mismatch(const Kernel& kernel, std::int64_t rows = 5) const {
    return testing::mismatch(kernel, program_, views(inputs_of(kLayers, rows)), {&rows, 1});
  }

  Program program_ = parse(feed_forward(kLayers));
  testing::ScratchFolder folder_;
};

TEST_F(Parts, EqualOnesAreCompiledOnceWithinAndAcrossPrograms) {
  const std::int64_t before = compile_count();
  const Kernel first = kernel();
  EXPECT_EQ(compile_count(), before + 1);
  EXPECT_FALSE(first.from_cache());
  EXPECT_EQ(first.origin(), ScheduleOrigin::automatic);

  const Program deeper = parse(replaced(feed_forward(40), "H7", "renamed"));
  EXPECT_TRUE(compile(deeper, Device::cpu(), cached()).from_cache());
  EXPECT_EQ(compile_count(), before + 1);
}

TEST_F(Parts, ShareTheirVariants) {
  const Kernel general = kernel();
  const std::int64_t before = compile_count();
  for (const std::int64_t rows : {0, 1, 5, 120, 121}) EXPECT_EQ(mismatch(general, rows), "");
  EXPECT_EQ(compile_count(), before + 1);
}

TEST_F(Parts, ABoundKernelNeedsItsConstantsNoMore) {
  const Kernel unbound = kernel();
  std::vector<Array> inputs = inputs_of(kLayers);
  const auto expected = numbers_in(testing::call(unbound, program_, views(inputs))[0]);
  const std::vector<Buffer> all = views(inputs);
  const Kernel bound = unbound.bind(std::span(all).subspan(1));
  const Array x = std::move(inputs[0]);
  inputs.clear();

  std::vector<std::jthread> callers;
  while (callers.size() < 3) {
    callers.emplace_back([&] {
      Array y(f32, {5, 16});
      for (int call = 0; call < 20; ++call) bound({x}, {y});
      EXPECT_EQ(numbers_in(y), expected);
    });
  }
}

TEST_F(Parts, TheWorkspaceDoesNotGrowWithTheDepth) {
  const auto bytes = [&](int layers) {
    const std::vector<Array> inputs = inputs_of(layers, 100);
    const std::vector<Buffer> all = views(inputs);
    return compile(parse(feed_forward(layers)), Device::cpu(), cached())
        .bind(std::span(all).subspan(1))
        .workspace_bytes({all[0]});
  };
  EXPECT_EQ(bytes(kLayers), bytes(50));
}

TEST_F(Parts, TheirScheduleCanBeGivenBack) {
  const std::string text =
      to_string(kernel({.schedule = parse_schedule("H3.tile(t, 3)")}).schedule());
  EXPECT_THAT(text, HasSubstr("kiln schedule 2\nH3.tile(t, 3)\npart p"));
  const Kernel again = kernel({.schedule = parse_schedule(text)});
  EXPECT_EQ(to_string(again.schedule()), text);
  EXPECT_EQ(again.origin(), ScheduleOrigin::given);
  EXPECT_EQ(mismatch(again), "");

  EXPECT_THAT(thrown(ErrorCode::schedule,
                     [&] { return kernel({.schedule = parse_schedule("part p00\n%3.serial()")}); }),
              HasSubstr("a section for part p00 that no part of the program takes"));
  EXPECT_THAT(thrown(ErrorCode::schedule,
                     [&] { return kernel({.schedule = parse_schedule(text + "H9.serial()")}); }),
              HasSubstr("move the statement above the first section"));
}

TEST_F(Parts, ADirectiveBesideSectionsIsFollowedAndLeavesThemToTheOtherSteps) {
  Schedule schedule = kernel().schedule();
  const std::string text = to_string(schedule);
  schedule["x1"].serial();
  const std::string both = to_string(kernel({.schedule = schedule}).schedule());
  EXPECT_THAT(both, HasSubstr(text.substr(text.find("part p"))));
  const Request request = make_request(program_, Device::cpu(), cached({.schedule = schedule}));
  const PartedRequest parted = cut(request).value();
  EXPECT_EQ(to_text(parted.parts.at(0).request.partial), "kiln schedule 1\nx1.serial()\n");
}

TEST_F(Parts, AScheduleMayFuseAcrossWhatWouldBeACut) {
  const Kernel fused = kernel({.schedule = parse_schedule("x3.fuse_into(H4)")});
  EXPECT_EQ(mismatch(fused), "");
  EXPECT_THAT(thrown(ErrorCode::schedule,
                     [&] { return kernel({.schedule = parse_schedule("nobody.serial()")}); }),
              HasSubstr("names nobody, which is not in the program"));
}

TEST_F(Parts, AScheduleOrAWinnerForTheWholeKeepsItWhole) {
  const Request request = make_request(program_, Device::cpu(), cached({.sizes = {{"T", 5}}}));
  const std::string text = schedules::to_text(planner::plan(request.problem, {}).numbered);
  Request given = request;
  given.partial = schedules::parse_directives(text, "");
  EXPECT_FALSE(cut(given));

  ASSERT_TRUE(request.store->put_tuning({.key = tuning_key(request), .schedule = text}));
  const Kernel tuned = kernel({.sizes = {{"T", 5}}});
  EXPECT_EQ(tuned.origin(), ScheduleOrigin::tuned);
  EXPECT_THAT(to_string(tuned.schedule()), Not(HasSubstr("part p")));
}

TEST_F(Parts, AFaultNamesTheTensorOfItsOwnStep) {
  const Program program = parse(repeated(testing::kRows, R"(input const W{n}: f32[16, 16]
input bias{n}: f32[2]
input at{n}: i32[]
p{n}(t, e) = sum(d, x{m}(t, d) * W{n}(d, e))
x{n}(t, e) = x{m}(t, e) + p{n}(t, e) / 64 + bias{n}(at{n}())
)",
                                         20));
  std::vector<Array> inputs;
  inputs.push_back(testing::fractions(f32, {5, 16}));
  for (int n = 1; n <= 20; ++n) {
    inputs.push_back(testing::fractions(f32, {16, 16}));
    inputs.push_back(testing::fractions(f32, {2}));
    inputs.push_back(testing::array_of(i32, {}, {n == 7 ? 2.0 : 1.0}));
  }
  const Kernel kernel = compile(program, Device::cpu(), cached());
  EXPECT_THAT(
      thrown(ErrorCode::out_of_bounds, [&] { testing::call(kernel, program, views(inputs)); }),
      HasSubstr("outside bias7, of shape [2]"));
}

TEST_F(Parts, ThoseThatDifferOnlyInLiteralsShareTheirCode) {
  const Program program =
      parse(repeated(std::string(testing::kRows) + "input const W: f32[21, 16, 16]\n",
                     R"(p{n}(t, e) = sum(d, x{m}(t, d) * W({n}, d, e))
x{n}(t, e) = x{m}(t, e) + p{n}(t, e) / 1{n}.5
)",
                     20));
  const std::int64_t before = compile_count();
  const Kernel kernel = compile(program, Device::cpu(), cached({.strided = {"x20"}}));
  EXPECT_EQ(compile_count(), before + 2);
  const Array x = testing::fractions(f32, {5, 16});
  const Array weights = testing::fractions(f32, {21, 16, 16});
  EXPECT_EQ(testing::mismatch(kernel, program, {x, weights}, std::vector<std::int64_t>{5}), "");
  Array y(f32, {5, 16});
  kernel.bind({weights})({x}, {y});
  EXPECT_EQ(numbers_in(y), numbers_in(testing::call(kernel, program, {x, weights})[0]));
}

TEST_F(Parts, AConstantStepRunsAtBindOrElseInEachCall) {
  const Program program = parse(repeated(testing::kRows, R"(input const U{n}: f32[16, 32]
input const D{n}: f32[32, 16]
W{n}(d, e) = sum(h, U{n}(d, h) * D{n}(h, e)) / 256
x{n}(t, e) = x{m}(t, e) + sum(d, x{m}(t, d) * W{n}(d, e))
)",
                                         kLayers));
  const std::vector<Array> inputs = inputs_of(kLayers);
  const std::vector<Buffer> all = views(inputs);
  const Kernel unbound = compile(program, Device::cpu(), cached());
  EXPECT_EQ(testing::mismatch(unbound, program, all, std::vector<std::int64_t>{5}), "");
  Array y(f32, {5, 16});
  unbound.bind(std::span(all).subspan(1))({all[0]}, {y});
  EXPECT_EQ(numbers_in(y), numbers_in(testing::call(unbound, program, all)[0]));
}

}  // namespace
}  // namespace kiln::jit
