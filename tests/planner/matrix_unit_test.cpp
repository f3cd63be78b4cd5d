// Which products go to AMX, and what happens when the system withholds it.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>

#include "codegen/llvm/generate.h"
#include "codegen/llvm/host.h"
#include "dsl/ir_of.h"
#include "tests/programs/compiling.h"
#include "tile/lower.h"

namespace kiln::testing {
namespace {

Program product(std::string_view first, std::string_view second, int rows, int terms) {
  return program_from(
      fmt::format("input A: {0}[{2}, {3}]; input B: {1}[70, {3}]; index i < {2}, j < 70, k < {3};"
                  "C(i, j) = cast(i32, sum(k, A(i, k) * B(j, k))); output C",
                  first, second, rows, terms));
}

constexpr std::string_view kAmx = ",+avx512vnni,+amx-tile,+amx-int8";

cpu::Target avx512_with(std::string_view features) {
  cpu::Target target = cpu::find_target("avx512");
  target.features += features;
  return target;
}

planner::Problem problem_for(const Program& program, const cpu::Target& target) {
  planner::Problem problem{ir::ir_of(program)};
  problem.strided.resize(3);
  problem.machine = cpu::machine_of(target, 2);
  return problem;
}

bool uses_the_unit(const Program& program, std::string_view features,
                   const std::string& schedule = "") {
  const cpu::Target target = avx512_with(features);
  const auto module = tile::lower(
      planner::plan(problem_for(program, target),
                    schedules::parse_directives("kiln schedule 1\n" + schedule, "schedule")));
  return cpu::generate(*module, target, cpu::Output::assembly).find("tdpb") != std::string::npos;
}

TEST(MatrixUnit, TakesLongProductsOfBytesWithManyRows) {
  for (const char* first : {"i8", "u8"}) {
    for (const char* second : {"i8", "u8"})
      EXPECT_TRUE(uses_the_unit(product(first, second, 64, 513), kAmx)) << first << second;
  }
  EXPECT_FALSE(uses_the_unit(product("i8", "i8", 64, 513), ",+avx512vnni"));
  EXPECT_FALSE(uses_the_unit(product("i8", "i8", 2, 513), kAmx));
  EXPECT_FALSE(uses_the_unit(product("i8", "i8", 64, 40), kAmx));
  EXPECT_FALSE(uses_the_unit(product("i16", "i8", 64, 513), kAmx));
}

TEST(MatrixUnit, TakesBlocksThatStartInsideAPanel) {
  const std::string schedule = "C.block(j, 24).tile(i, 32).tile(j, 32).stage(A).stage_once(B)";
  const Program program = product("i8", "i8", 45, 513);
  EXPECT_TRUE(uses_the_unit(program, kAmx, schedule));
  const Array a = small_integers(i8, {45, 513});
  const Array b = small_integers(i8, {70, 513}, 1);
  const Kernel kernel = kernel_for(program, {.schedule = parse_schedule(schedule)});
  EXPECT_EQ(mismatch(kernel, program, {a, b}, {}), "");
}

TEST(MatrixUnit, IsNeverDroppedByTheBackEnd) {
  const auto problem = problem_for(product("u8", "i8", 64, 513), avx512_with(kAmx));
  const auto module = tile::lower(planner::plan(problem, {}));
  EXPECT_THROW(cpu::generate(*module, avx512_with(",+avx512vnni"), cpu::Output::llvm), Error);
}

TEST(MatrixUnit, EveryChoiceOnItsTilesIsLegal) {
  for (const int rows : {15, 17, 29, 64}) {
    const auto problem = problem_for(product("u8", "i8", rows, 513), avx512_with(kAmx));
    const planner::Plan plan = planner::plan(problem, {});
    ASSERT_FALSE(plan.knobs.empty());
    for (const planner::Knob& knob : plan.knobs) {
      for (const std::int64_t option : knob.options)
        EXPECT_NO_THROW(planner::plan(problem, {}, {{knob.name, option}})) << knob.name;
    }
  }
}

// Linux refuses the unit to a process with a signal stack that cannot hold its registers.
[[noreturn]] void multiply_with_a_small_signal_stack() {
  std::vector<char> memory(8192);
  const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  if (sigaltstack(&stack, nullptr) != 0) std::_Exit(2);
  const Program program = product("i8", "i8", 45, 513);
  const Array a = small_integers(i8, {45, 513});
  const Array b = small_integers(i8, {70, 513}, 1);
  const std::string wrong = mismatch(kernel_for(program), program, {a, b}, {});
  fmt::print(stderr, "{}", wrong);
  std::_Exit(wrong.empty() ? 0 : 1);
}

TEST(MatrixUnit, IsDoneWithoutIfTheSystemRefusesIt) {
  // A forked child would inherit the permission from an earlier test.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(multiply_with_a_small_signal_stack(), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace kiln::testing
