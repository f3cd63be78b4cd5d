// Sorts on the GPU: several rows in a tile, and each number of merges up to three.
#include <gmock/gmock.h>

#include "tests/programs/sorting_cases.h"

namespace kiln::testing {
namespace {

void expect_sorted(const Kernel& kernel, Keys kind, DType type, int axis, const Dims& shape,
                   std::int64_t k) {
  const Array x = keys_of(kind, type, shape);
  std::vector<Array> outputs = outputs_for(x, axis, k);
  std::vector<DeviceArray> there;
  there.reserve(outputs.size());
  for (const Array& output : outputs) there.push_back(DeviceArray::copy_of(output, Device::cuda()));
  kernel({DeviceArray::copy_of(x, Device::cuda())},
         std::vector<Buffer>(there.begin(), there.end()));
  for (std::size_t n = 0; n < outputs.size(); ++n) copy(there[n], outputs[n]);
  EXPECT_EQ(sorting_fault(x, axis, outputs), "");
}

TEST(Sorts, AreStableAtAnyLength) {
  const Kernel kernel = compile(sorting_program(f32, 1), Device::cuda(), {.max_variants = 0});
  expect_sorted(kernel, Keys::few, f32, 1, {3, 0}, 0);
  expect_sorted(kernel, Keys::few, f32, 1, {5, 1}, 1);
  expect_sorted(kernel, Keys::few, f32, 1, {70, 19}, 0);
  expect_sorted(kernel, Keys::any_bits, f32, 1, {2, 1024}, 1000);
  expect_sorted(kernel, Keys::few, f32, 1, {2, 1025}, 3);
  expect_sorted(kernel, Keys::close, f32, 1, {2, 2100}, 1500);
  expect_sorted(kernel, Keys::falling, f32, 1, {1, 4200}, 50);
}

TEST(Sorts, TakeWideKeysInColumns) {
  const Kernel kernel = compile(sorting_program(u64, 0), Device::cuda(),
                                {.sizes = {{"M", 1100}, {"N", 3}, {"K", 9}}});
  expect_sorted(kernel, Keys::few, u64, 0, {1100, 3}, 9);
  expect_sorted(kernel, Keys::any_bits, u64, 0, {1100, 3}, 9);
}

}  // namespace
}  // namespace kiln::testing
