// Random program x random schedule x awkward size, against the interpreter.
#include <gtest/gtest.h>

#include <cstdlib>

#include "codegen/llvm/host.h"
#include "tests/property/trial.h"

namespace kiln::testing {
namespace {

std::int64_t run_seeds(std::uint64_t first, int count, const cpu::Target& target,
                       const cpu::Target* shape_of = nullptr) {
  std::int64_t checked = 0;
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    const Trial trial = run_trial(seed, target, shape_of);
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
  }
  return checked;
}

TEST(Property, HoldsOnTheHost) { EXPECT_GT(run_seeds(0, 400, cpu::find_target("host")), 20000); }

// KILN_PARTS_SEEDS asks for a longer run.
TEST(Property, HoldsForProgramsThatAreCutIntoParts) {
  const char* asked = std::getenv("KILN_PARTS_SEEDS");
  const int count = asked != nullptr ? std::stoi(asked) : 100;
  const std::uint64_t first = 5000 + GTEST_FLAG_GET(random_seed);
  std::int64_t checked = 0;
  int steps = 0;
  for (std::uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    const Trial trial = run_trial_by_parts(seed);
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
    steps += trial.steps;
  }
  EXPECT_GT(checked, 30 * count);
  EXPECT_GT(steps, 2 * count);
}

TEST(Property, HoldsForOlderX86) {
  std::uint64_t first = 1000;
  for (const char* name : {"avx2", "sse2"}) {
    const cpu::Target target = cpu::find_target(name);
    if (!target.runs_here) GTEST_SKIP() << "this processor cannot run " << name;
    EXPECT_GT(run_seeds(first, 150, target), 5000);
    first += 1000;
  }
}

// LLVM splits vectors that are too wide, so any processor can check the tiles of any other.
TEST(Property, HoldsForTheTilesOfOtherTargets) {
  std::uint64_t first = 3000;
  for (const char* name : {"avx512", "neon"}) {
    const cpu::Target other = cpu::find_target(name);
    EXPECT_GT(run_seeds(first, 80, cpu::find_target("host"), &other), 2000);
    run_seeds(first + 500, 30, other);
    first += 1000;
  }
}

}  // namespace
}  // namespace kiln::testing
