// Single instructions of sm_90a, through NVIDIA's own wrappers.

#include <bit>
#include <cmath>

#include "tests/simulator/tests/oracles.h"

namespace simulator {
namespace {

using testing::HasSubstr;

constexpr unsigned kCount = 1 << 16;  // Every f16 is an exponent.

// Every exponent, ties of tf32 and their neighbours, and now and then a special value.
std::vector<float> awkward_floats(unsigned seed) {
  constexpr uint32_t kSpecial[] = {0x7fc00000, 0xffc00001, 0x7f800000, 0xff800000, 0x7f7fffff,
                                   0x7e800001, 0x00800000, 0x007fffff, 0x80000001, 0};
  std::vector<float> floats;
  for (const int noise : integers(kCount, 0, 1 << 30, seed)) {
    const uint32_t bits = noise % 3 == 0 ? (noise * 4U & ~0xfffU) + noise % 5 - 2 : noise * 4U + 1;
    floats.push_back(std::bit_cast<float>(noise % 17 == 0 ? kSpecial[noise / 17 % 10] : bits));
  }
  return floats;
}

// Whether 2 to the power of an f16 is within two units of f32 of the middle between two answers.
bool is_near_tie(unsigned half, double one, double other) {
  const int exponent = static_cast<int>(half >> 10 & 31);
  const double size = std::ldexp((half & 1023) + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
  const double power = std::exp2(half & 0x8000 ? -size : size);
  return std::abs((one + other) / 2 - power) < power * 0x1p-22;
}

class HopperForms : public GpuWithOracles {
 protected:
  void SetUp() override {
    GpuWithOracles::SetUp();
    use_architecture("sm_90");
  }

  static std::string kernel(const std::string& name) {
    return only_kernel(read(name.starts_with("overlap") ? "cute_overlap" : "hopper_forms"), name);
  }

  // "" if both products are exact. Their registers start as poison.
  static std::string overlap(int width, const std::string& ptx, int adds = 0,
                             int spoils_newer = 0) {
    const std::vector<int> a = integers(64 * 64, -8, 8, 1);
    const std::vector<int> b = integers(width * 64, -8, 8, 2);
    const int shared = (64 + 2 * width) * 128;
    const Handle function = load(ptx, ("overlap_" + std::to_string(width)).c_str());
    EXPECT_OK(cuFuncSetAttribute(function, kDynamicSharedLimit, shared));
    const DevicePointer c = allocate(2 * 64 * width * 4);
    std::string failure = run(function, {128, 1, 1, static_cast<unsigned>(shared)},
                              upload_as("f16", a), upload_as("f16", b), c, adds, spoils_newer);
    if (!failure.empty()) return failure;
    const std::vector<float> sums = product(a, Order::kAlongK, b, Order::kAlongK, 64, width, 64);
    const bool exact = download<float>(c, sums.size()) == sums &&
                       download<float>(c + sums.size() * 4, sums.size()) == sums;
    return exact ? "" : "wrong";
  }
};

TEST_F(HopperForms, ArithmeticAgreesWithTheHost) {
  constexpr unsigned kForms = 8;
  const std::string ptx = kernel("compute");
  for (const char* form : {"max.NaN.f32", "min.NaN.f32", "rcp.approx.ftz.f32", "cvt.rn.tf32.f32",
                           "setp.nan.f32", "setp.num.f32", "rcp.rn.f32", "ex2.approx.ftz.f32"}) {
    EXPECT_NE(ptx.find(form), ptx.npos) << form;
  }
  const std::vector<float> x = awkward_floats(1);
  const std::vector<float> y = awkward_floats(2);
  std::vector<float> expected(kForms * kCount);
  host_function<void(const float*, const float*, float*, unsigned)>(
      "hopper_forms", "compute_on_host")(x.data(), y.data(), expected.data(), kCount);
  // PTX's .ftz keeps the sign, which CUTLASS's host code for the reciprocal loses.
  for (size_t i = 0; i < kCount; ++i) {
    expected[kForms * i + 2] = std::copysign(expected[kForms * i + 2], x[i]);
  }
  const DevicePointer out = allocate(expected.size() * 4);
  ASSERT_EQ(run(load(ptx, "compute"), {256, kCount / 256}, upload(x), upload(y), out), "");
  const std::vector<float> found = download<float>(out, expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    // CUDA's hexp2 adds a unit to what ex2 gives, for an error of the hardware's that is not here.
    if (i % kForms == 7 && is_near_tie(i / kForms, found[i], expected[i])) continue;
    ASSERT_TRUE(found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i])))
        << "form " << i % kForms << " of element " << i / kForms << ", " << x[i / kForms] << " and "
        << y[i / kForms] << ", is " << found[i] << ", not " << expected[i];
  }
}

TEST_F(HopperForms, AWarpVotesOnItsNans) {
  const std::vector<float> x = awkward_floats(1);
  const std::vector<float> y = awkward_floats(2);
  std::vector<int> expected;
  for (unsigned start = 0; start < kCount; start += 32) {
    const auto has_nan = [&](const std::vector<float>& of) {
      return std::any_of(&of[start], &of[start] + 32, [](float one) { return std::isnan(one); });
    };
    expected.insert(expected.end(), 32, has_nan(x) ? 1 : has_nan(y) ? 0 : 2);
  }
  const DevicePointer out = allocate(kCount * 4);
  ASSERT_EQ(run(load(kernel("vote"), "vote"), {256, kCount / 256}, upload(x), upload(y), out), "");
  EXPECT_EQ(download<int>(out, kCount), expected);
}

TEST_F(HopperForms, ProductsOfManyWidthsStartFromNothingAndOverlap) {
  for (const int width : {16, 32, 48, 80, 96, 112, 128, 160, 176, 192, 224, 240}) {
    const std::string ptx = kernel("overlap_" + std::to_string(width));
    EXPECT_NE(ptx.find("m64n" + std::to_string(width) + "k16"), ptx.npos) << width;
    EXPECT_EQ(overlap(width, ptx), "") << width;
  }
}

TEST_F(HopperForms, AWaitForTheOlderGroupFreesNothingOfTheNewer) {
  const std::string ptx = kernel("overlap_96");
  EXPECT_THAT(overlap(96, ptx, 1), HasSubstr("poison"));
  EXPECT_THAT(overlap(96, ptx, 0, 1), HasSubstr("not ordered after the wgmma"));
  for (const auto& [right, wrong] :
       {std::pair{"aligned 1;", "aligned 2;"}, {"aligned 0;", "aligned 1;"}}) {
    EXPECT_THAT(overlap(96, replaced(ptx, right, wrong)),
                HasSubstr("a register of the unawaited wgmma"));
  }
}

}  // namespace
}  // namespace simulator
