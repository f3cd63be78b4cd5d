// The main property, where binding has much to do. KILN_CONSTANT_SEEDS asks for a longer run.
#include <gtest/gtest.h>

#include <cstdlib>

#include "codegen/llvm/host.h"
#include "tests/programs/random_constants.h"
#include "tests/property/trial.h"

namespace kiln::testing {
namespace {

void try_family(const std::function<RandomProgram(std::uint64_t)>& family) {
  const char* asked = std::getenv("KILN_CONSTANT_SEEDS");
  const std::uint64_t count = asked != nullptr ? std::stoull(asked) : 120;
  const std::uint64_t first = GTEST_FLAG_GET(random_seed);
  const cpu::Target host = cpu::find_target("host");
  const cpu::Target wide = cpu::find_target("avx512");
  std::uint64_t checked = 0;
  for (std::uint64_t seed = first; seed < first + count && !::testing::Test::HasFailure(); ++seed) {
    const Trial trial =
        run_trial(family(seed), seed, host, cpu::machine_of(seed % 5 == 0 ? wide : host, 1));
    EXPECT_EQ(trial.failure, "");
    checked += trial.checked;
  }
  EXPECT_GT(checked, 20 * count);
}

TEST(Constants, InRandomPrograms) { try_family(mostly_constant); }

TEST(Constants, AsTheWeightsOfProducts) {
  try_family([](std::uint64_t seed) {
    return product_of_weights(seed, seed % 4 == 0 ? bf16 : seed % 8 == 1 ? f64 : f32);
  });
}

}  // namespace
}  // namespace kiln::testing
