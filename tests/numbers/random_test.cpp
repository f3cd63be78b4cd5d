// Counter-based random numbers.

#include <cmath>
#include <numbers>

#include "dsl/syntax/random.h"
#include "ir/philox.h"
#include "tests/common/thrown.h"
#include "tests/numbers/on_each_device.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

// The known-answer vectors of Random123.
TEST(Philox, GivesThePublishedAnswers) {
  EXPECT_THAT(ir::philox({}, {}), ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(ir::philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
              ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
  EXPECT_THAT(
      ir::philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

// The formula of random_normal, for given bits.
double normal_of(DType type, U64 bits) {
  ir::Program program = *ir::ir_of(parse("y() = 0.0\noutput y"));
  program.tensors[0].value = ast::normal_from(ir::integer(static_cast<std::int64_t>(bits), type));
  program.tensors[0].type = program.tensors[0].value->type;
  std::int64_t work = ir::Interpreter::kUnlimited;
  const ir::Value value = ir::Interpreter(program, {}, {}).element(0, 0, work).value();
  EXPECT_EQ(value.error, 0) << "a device could give other bits";
  return value.real;
}

TEST(Normal, InvertsTheDistributionFunctionIntoTheFarTails) {
  for (const auto& [type, width, tolerance] : {std::tuple{u32, 32, 1e-6}, {u64, 64, 2e-15}}) {
    for (long double count = 1; count < std::ldexp(1.0L, width); count = std::ceil(count * 1.3L)) {
      const U64 bits = static_cast<U64>(count) | 1;
      const long double z = normal_of(type, bits - 1);
      const long double tail = std::erfc(z / std::numbers::sqrt2_v<long double>);
      const long double density = std::exp(-z * z / 2) * std::sqrt(2 / std::numbers::pi);
      const long double error =
          (tail - std::ldexp(static_cast<long double>(bits), -width)) / density;
      ASSERT_LT(std::abs(error), tolerance * std::max(z, 1.0L)) << bits;
      ASSERT_EQ(normal_of(type, bits), -z);
    }
  }
}

TEST(RandomNumbers, RefuseOtherTypes) {
  const auto refusal = [](const auto& action) { return thrown(ErrorCode::program, action); };
  const Tensor x = input("x", f32, {4});
  EXPECT_THAT(refusal([] { random_bits(i32, 1, 2); }), HasSubstr("gives u32 or u64, not i32"));
  EXPECT_THAT(refusal([] { random_normal({4}, 1, {.type = f16}); }), HasSubstr("f32 or f64"));
  EXPECT_THAT(refusal([] { random_uniform(f32, 1, 0.5); }), HasSubstr("the counter of"));
  EXPECT_THAT(refusal([&] { random_uniform({4}, x); }), HasSubstr("seed must be a scalar"));
  EXPECT_THAT(refusal([&] { dropout(x, 1.5, 1); }), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal([&] { dropout(cast(i32, x), 0.5, 1); }), HasSubstr("not a tensor of floats"));
}

class Random : public OnEachDevice {};

TEST_P(Random, SeedCounterAndStreamAreTheKeyAndCounterOfPhilox) {
  const U64 seed = 0x299f31d0a4093822;
  const std::vector<Array> y =
      run(program_from("input seed: u64[]; index i < 16; Zero(i) = random_bits(u32, 0, i);"
                       "Pi(i) = random_bits(u64, seed(), 2 * cast(u64, 0x05a308d3243f6a88) + i,"
                       "0x0370734413198a2e); output Zero, Pi"),
          {Buffer(&seed, Dims())});
  EXPECT_THAT(y[0].values<U32>().first(4),
              ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  const ir::PhiloxBlock block =
      ir::philox({0x243f6a88, 0x05a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0});
  EXPECT_EQ(y[1].values<U64>()[1], block[2] | (U64{block[3]} << 32));
}

// The interpreter's values have no error, so run() compares every bit.
TEST_P(Random, AreTheSameHoweverTheCountersMeetTheLanes) {
  const Program program = program_from(
      "size M = 3, N = 37; input seed: u64[], first: i64[]; index i < M, j < N;"
      "let at = first() + i * N + j;"
      "A(i, j) = random_bits(u32, seed(), at) + random_bits(u32, seed(), 4 * i + j - 7); B(i, j) = "
      "random_bits(u64, seed(), at, i);"
      "C(i, j) = random_normal(f32, seed(), at); D(i, j) = random_normal(f64, seed(), at);"
      "E(i, j) = random_uniform(f32, seed() + j, 3 * j, j); F(j, i) = random_uniform(f64, 7, at);"
      "output A, B, C, D, E, F");
  const U64 seed = 0xfedcba9876543210;
  // The counter passes from 2^64 - 1 to 0 inside a vector.
  const std::int64_t first = -42;
  const std::vector<Buffer> inputs = {Buffer(&seed, Dims()), Buffer(&first, Dims())};
  run(program, inputs);
  run(program, inputs, {.sizes = {{"M", 3}, {"N", 37}}});
}

// A seed must give these numbers in every release.
TEST_P(Random, WholeTensorsHaveTheirDistributionsAndKeepTheirValues) {
  constexpr int kCount = 4096;
  const std::vector<Array> y =
      run(Program({}, {random_uniform({kCount}, 0), random_normal({64, 64}, 0),
                       random_normal({kCount}, 0, {.type = f64, .stream = 1})}),
          {});
  EXPECT_EQ(all_of<float>(y[0])[0], 0x6627e8 * 0x1p-24F);
  EXPECT_EQ(all_of<float>(y[1])[65], -0x1.ab49c6p-1F);
  EXPECT_EQ(all_of<double>(y[2])[3], 0x1.9668aa1ba67bep-1);
  for (const int n : {0, 1, 2}) {
    Numbers sorted = numbers_in(y[n]);
    std::ranges::sort(sorted);
    double distance = 0;
    for (int rank = 0; const double x : sorted) {
      const double below = n == 0 ? x : std::erfc(-x / std::numbers::sqrt2) / 2;
      distance = std::max(distance, std::abs(below - ((rank++ + 0.5) / kCount)));
    }
    // Kolmogorov's statistic passes this once in a thousand.
    EXPECT_LT(distance * std::sqrt(kCount), 1.95) << n;
  }
}

TEST_P(Random, DropoutsGradientDrawsTheSameMaskAndSavesNone) {
  const Tensor x = input("x", f32, {20, 50});
  const Tensor seed = input("seed", u64, {});
  const Program program({x, seed}, {dropout(x, 0.25, seed, {.stream = 3})});
  const std::vector<float> ones(1000, 1);
  const U64 value = ~U64{0};
  const Buffer matrix(ones, {20, 50});
  const std::vector<float> kept = all_of<float>(run(program, {matrix, Buffer(&value, Dims())})[0]);
  const auto zeros = std::ranges::count(kept, 0);
  EXPECT_NEAR(zeros, 250, 50);
  EXPECT_EQ(std::ranges::count(kept, 4.0F / 3), 1000 - zeros);
  EXPECT_EQ(all_of<float>(run(grad(program), {matrix, Buffer(&value, Dims()), matrix})[0]), kept);
  EXPECT_EQ(forward_and_backward(program).forward.outputs().size(), 1);
}

KILN_ON_EACH_DEVICE(Random);

}  // namespace
}  // namespace kiln::testing
