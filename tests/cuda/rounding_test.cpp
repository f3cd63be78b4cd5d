// Floats round on a GPU as they do on a CPU.
#include <gtest/gtest.h>
#include <kiln/kiln.h>

#include <array>
#include <bit>
#include <cmath>
#include <random>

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

// A row's dividends are of one magnitude, so that some batches are safe and others are not.
TEST(Rounding, QuotientsHaveIeeeBitsAtEveryMagnitude) {
  constexpr std::int64_t kRows = 1024;
  constexpr std::int64_t kColumns = 128;
  std::mt19937 random(1);
  const auto with_exponent = [&](unsigned exponent) {
    const auto bits = static_cast<std::uint32_t>(random());
    const std::uint32_t fraction = bits % 7 == 0 ? 0x7fffff : bits % 7 == 1 ? 0 : bits >> 9;
    return std::bit_cast<float>(bits << 31 | exponent << 23 | fraction);
  };
  Array a(f32, {kRows, kColumns});
  Array b(f32, {kRows, kColumns});
  for (std::int64_t row = 0; row < kRows; ++row) {
    const auto exponent = [&] {
      return random() % 4 == 0 ? (random() % 40 + 246) % 256 : random() % 256;
    };
    const auto above = static_cast<unsigned>(exponent());
    const auto below = static_cast<unsigned>(exponent());
    for (std::int64_t n = row * kColumns; n < (row + 1) * kColumns; ++n) {
      a.values<float>()[n] = with_exponent(above);
      b.values<float>()[n] = with_exponent(below);
    }
  }
  const Program program = parse(
      "input A: f32[1024, 128]\ninput B: f32[1024, 128]\nindex i < 1024, j < 128\n"
      "Own(i, j) = A(i, j) / B(i, j)\nShared(i, j) = A(i, j) / B(i, 0)\nThird(i, j) = A(i, j) / "
      "-3\n"
      "output Own, Shared, Third");
  const Device gpu = Device::cuda();
  std::array<DeviceArray, 3> there = {DeviceArray(gpu, f32, a.shape()),
                                      DeviceArray(gpu, f32, a.shape()),
                                      DeviceArray(gpu, f32, a.shape())};
  compile(program, gpu)({DeviceArray::copy_of(a, gpu), DeviceArray::copy_of(b, gpu)},
                        std::vector<Buffer>(there.begin(), there.end()));
  for (std::size_t way = 0; way < there.size(); ++way) {
    Array y(f32, a.shape());
    copy(there[way], y);
    for (std::int64_t n = 0; n < y.element_count(); ++n) {
      const float divisor = way == 2 ? -3 : b.values<float>()[way == 0 ? n : n - n % kColumns];
      const float wanted = a.values<float>()[n] / divisor;
      const float got = y.values<float>()[n];
      ASSERT_TRUE(std::isnan(wanted) ? std::isnan(got)
                                     : std::bit_cast<int>(got) == std::bit_cast<int>(wanted))
          << std::hexfloat << a.values<float>()[n] << " / " << divisor << " gave " << got;
    }
  }
}

}  // namespace
}  // namespace kiln::testing
