// The main property, for programs with loops.
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/property/trial.h"

namespace kiln::testing {
namespace {

// KILN_LOOP_SEEDS asks for another number of them, and --gtest_random_seed gives the first.
TEST(Property, HoldsForLoops) {
  const char* asked = std::getenv("KILN_LOOP_SEEDS");
  const int count = asked != nullptr ? std::stoi(asked) : 40;
  const std::uint64_t first = GTEST_FLAG_GET(random_seed);
  std::int64_t checked = 0;
  for (std::uint64_t seed = first; seed < first + count && !HasFailure(); ++seed) {
    const Trial trial = run_trial_by_parts(random_loops(seed), seed);
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
  }
  EXPECT_GT(checked, 10 * count);
}

}  // namespace
}  // namespace kiln::testing
