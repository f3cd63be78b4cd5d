// Equal packed constants are held once on a GPU too.
#include "runtime/constant_pool.h"

#include <gtest/gtest.h>

#include "tests/cuda/support.h"

namespace kiln::cuda {
namespace {

TEST(ConstantPool, ComparesAllOfTheBytesOnTheSameDevice) {
  // More than is compared at a time.
  constexpr std::size_t kCount = 1'200'000;
  const auto intern = [](std::size_t place, Device device = kGpu) {
    Floats values(kCount);
    values[place] = 1;
    const auto array = std::make_shared<DeviceArray>(there(values, device));
    return runtime::intern_constant(device, {array, array->data()}, kCount * sizeof(float));
  };
  const std::shared_ptr<void> first = intern(kCount - 1);
  EXPECT_EQ(intern(kCount - 1), first);
  EXPECT_NE(intern(kCount - 2), first);
  EXPECT_NE(intern(kCount - 1, Device::cpu()), first);
}

}  // namespace
}  // namespace kiln::cuda
