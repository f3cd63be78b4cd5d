#include <dlpack/dlpack.h>
#include <gmock/gmock.h>
#include <kiln/buffer.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "support/copy.h"
#include "support/half.h"
#include "tests/common/thrown.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::thrown;

constexpr double kInf = std::numeric_limits<double>::infinity();

TEST(Buffer, ViewsContainersAndPointers) {
  std::vector<float> values(6);
  const Buffer flat = values;
  EXPECT_EQ(flat.data(), values.data());
  EXPECT_EQ(flat.type(), f32);
  EXPECT_EQ(flat.shape(), Dims(6));
  EXPECT_TRUE(flat.writable());

  const Buffer matrix(std::as_const(values), {2, 3});
  EXPECT_EQ(matrix.strides(), Dims(3, 1));
  EXPECT_TRUE(matrix.dense());
  EXPECT_FALSE(matrix.writable());
  EXPECT_TRUE(Buffer(std::span(values)).writable());

  const std::int64_t scalar = 0;
  EXPECT_EQ(Buffer(&scalar, {}).rank(), 0);
  EXPECT_EQ(Buffer(&scalar, {}).element_count(), 1);
  EXPECT_EQ(Buffer(&scalar, {}).type(), i64);
  EXPECT_EQ(Buffer(values.data(), bf16, {12}).type(), bf16);
  EXPECT_EQ(Buffer(std::array<bool, 1>{}).type(), boolean);
  EXPECT_EQ(Buffer(std::vector<std::uint16_t>()).type(), u16);
}

TEST(Buffer, IsDenseWhenTheStridesThatMatterAre) {
  float value = 0;
  EXPECT_FALSE(Buffer(&value, {2, 3}, {.strides = {1, 2}}).dense());
  EXPECT_FALSE(Buffer(&value, {2}, {.strides = {0}}).dense());
  EXPECT_TRUE(Buffer(&value, {1, 3}, {.strides = {99, 1}}).dense());
  EXPECT_TRUE(Buffer(&value, {0, 3}, {.strides = {7, 7}}).dense());
}

TEST(Buffer, RefusesWhatCannotBeAView) {
  std::vector<float> v(6);
  const auto refusal = [](const auto& action) { return thrown(ErrorCode::argument, action); };
  EXPECT_EQ(refusal([&] { return Buffer(v, {2, 4}); }),
            "the shape [2, 4] has 8 elements, but the container holds 6");
  EXPECT_THAT(refusal([&] { return Buffer(v.data(), {-2, -3}); }), HasSubstr("negative extent"));
  EXPECT_THAT(refusal([&] { return Buffer(v.data(), {2, 3}, {.strides = {1}}); }),
              HasSubstr("needs 2 strides"));
  EXPECT_THAT(refusal([] { return Buffer(static_cast<float*>(nullptr), {1}); }), HasSubstr("null"));
  EXPECT_THAT(refusal([] { return Dims(std::vector<std::int64_t>(9)); }), HasSubstr("at most 8"));
}

TEST(Buffer, ViewsADLTensor) {
  std::array<std::uint16_t, 8> bits = {};
  std::array<std::int64_t, 2> shape = {2, 3}, strides = {1, 2};
  DLTensor tensor = {bits.data(), {kDLCPU, 0}, 2, {kDLBfloat, 16, 1}, shape.data(), nullptr, 4};
  const Buffer dense = tensor;
  EXPECT_EQ(dense.data(), &bits[2]);
  EXPECT_EQ(dense.type(), bf16);
  EXPECT_EQ(dense.strides(), Dims(3, 1));

  tensor.strides = strides.data();
  tensor.device = {kDLCUDA, 3};
  EXPECT_EQ(Buffer(tensor).strides(), Dims(1, 2));
  EXPECT_TRUE(Buffer(tensor).device() == Device::cuda(3));

  tensor.dtype = {kDLComplex, 64, 1};
  EXPECT_THAT(thrown(ErrorCode::argument, [&] { return Buffer(tensor); }), HasSubstr("64 bits"));
}

TEST(Array, IsAlignedAndZeroedAtAnySize) {
  for (const int count : {0, 1, 1000, 600'001}) {
    Array array(f32, {count});
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(array.data()) % 64, 0);
    EXPECT_EQ(std::ranges::count(array.values<float>(), 0.0F), count);
    EXPECT_TRUE(Buffer(array).writable());
    EXPECT_FALSE(Buffer(std::as_const(array)).writable());
  }
}

TEST(Array, FailuresAreErrors) {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  EXPECT_THAT(thrown(ErrorCode::resource, [&] { return Array(f32, {kHuge, 1 << 20}); }),
              HasSubstr("out of memory"));
  EXPECT_THAT(thrown(ErrorCode::resource, [&] { return Array(f32, {kHuge, kHuge}); }),
              HasSubstr("too large"));
  EXPECT_EQ(thrown(ErrorCode::argument, [] { return Array(f32, {1}).values<int>(); }),
            "the array holds f32, not i32");
}

TEST(Copy, FollowsAnyStridesAndAlignment) {
  const std::vector<int> source = {1, 2, 3, 4, 5, 6};
  const auto copied = [](const Buffer& view) {
    std::vector<int> target(view.element_count());
    copy_elements(view, Buffer(target, view.shape()));
    return target;
  };
  EXPECT_THAT(copied({&source[0], {3, 2}, {.strides = {1, 3}}}), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(copied({&source[5], {2, 2}, {.strides = {0, -2}}}), ElementsAre(6, 4, 6, 4));

  std::array<char, 25> bytes = {};
  std::memcpy(&bytes[1], source.data(), 24);
  EXPECT_THAT(copied({&bytes[1], i32, {3}, {.strides = {2}}}), ElementsAre(1, 3, 5));
}

TEST(Copy, ConvertsAsCastDoes) {
  const std::vector<double> floats = {-1.9, 300, -kInf, NAN};
  Array bytes = Array::copy_of(floats, i8);
  EXPECT_THAT(bytes.values<std::int8_t>(), ElementsAre(-1, 127, -128, 0));
  Array wrapped = Array::copy_of(std::vector<int>{257, -1}, u8);
  EXPECT_THAT(wrapped.values<std::uint8_t>(), ElementsAre(1, 255));

  // Just above a tie. Rounding to double first would make it one, and go down to even.
  const std::vector<std::int64_t> large = {(1LL << 60) + (1LL << 36) + 1};
  EXPECT_EQ(Array::copy_of(large, f32).values<float>()[0], 0x1p60F + 0x1p37F);
}

// Each finite value converts to itself, each midpoint to its even neighbour, and the doubles beside
// a midpoint to the nearer one.
void check_rounding(std::uint16_t (*narrow)(double), float (*widen)(std::uint16_t),
                    std::uint16_t infinity, double beyond_largest) {
  for (std::uint16_t bits = 0; bits < infinity; ++bits) {
    const double value = widen(bits);
    const double middle = (value + (bits + 1 < infinity ? widen(bits + 1) : beyond_largest)) / 2;
    ASSERT_EQ(narrow(value), bits);
    ASSERT_EQ(narrow(-value), bits | 0x8000);
    ASSERT_EQ(narrow(middle), bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(middle, 0)), bits);
    ASSERT_EQ(narrow(std::nextafter(middle, kInf)), bits + 1);
  }
  EXPECT_EQ(widen(narrow(1)), 1);
  EXPECT_EQ(widen(narrow(-kInf)), -kInf);
  EXPECT_EQ(narrow(1e300), infinity);
  EXPECT_EQ(narrow(5e-324), 0);
  EXPECT_TRUE(std::isnan(widen(narrow(NAN))));
}

TEST(Half, RoundsOnceToNearestEven) {
  check_rounding(to_f16, from_f16, 0x7c00, 0x1p16);
  check_rounding(to_bf16, from_bf16, 0x7f80, 0x1p128);
}

}  // namespace
}  // namespace kiln
