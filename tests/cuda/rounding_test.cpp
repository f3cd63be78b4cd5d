// Floats round on a GPU as they do on a CPU.
#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include "tests/common/rounding_cases.h"

namespace kiln::testing {
namespace {

TEST(Rounding, HardCasesAreRight) {
  for (const RoundingCase& hard : rounding_cases()) {
    const Program program = parse(hard.text());
    const Array x = hard.input();
    const DeviceArray there = DeviceArray::copy_of(x, Device::cuda());
    for (const Sizes& sizes : {Sizes{}, Sizes{{"N", x.element_count()}}}) {
      const Kernel kernel = compile(program, Device::cuda(), {.sizes = sizes});
      std::vector<DeviceArray> outputs;
      for (const Parameter& output : program.outputs()) {
        outputs.emplace_back(Device::cuda(), output.type,
                             std::vector<std::int64_t>(output.rank, x.element_count()));
      }
      kernel({there}, std::vector<Buffer>(outputs.begin(), outputs.end()));
      Array y(outputs[0].type(), outputs[0].shape());
      copy(outputs[0], y);
      EXPECT_EQ(hard.mismatch(y), "") << hard.text();
    }
  }
}

}  // namespace
}  // namespace kiln::testing
