// The main property, on sums that may share a group although neither reads the other.
// KILN_GRADIENT_SEEDS asks for a longer run.
#include <gtest/gtest.h>

#include <cstdlib>

#include "codegen/llvm/host.h"
#include "tests/programs/random_gradients.h"
#include "tests/property/trial.h"

namespace kiln::testing {
namespace {

// `share` is the part of the seeds that this family takes.
void try_family(RandomProgram (*family)(std::uint64_t, DType), std::uint64_t share) {
  const char* asked = std::getenv("KILN_GRADIENT_SEEDS");
  const std::uint64_t count = (asked != nullptr ? std::stoull(asked) : 1000) / share;
  const std::uint64_t first = GTEST_FLAG_GET(random_seed);
  const cpu::Target host = cpu::find_target("host");
  std::uint64_t checked = 0;
  std::uint64_t joint = 0;
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    const DType type = seed % 4 == 0 ? bf16 : seed % 8 == 1 ? f64 : f32;
    const Trial trial = run_trial(family(seed, type), seed, host, cpu::machine_of(host, 1));
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
    joint += trial.has_companions ? 1 : 0;
  }
  EXPECT_GT(checked, 300 * count);
  EXPECT_GT(joint, count / 5);
}

TEST(JointSums, OfOneProductAlongBothItsAxes) { try_family(related_sums, 25); }

TEST(JointSums, InTheGradientsOfAttention) { try_family(attention_gradient, 60); }

}  // namespace
}  // namespace kiln::testing
