// Inputs of rank 0, which a call may leave on the host.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cstring>

#include "tests/common/thrown.h"
#include "tests/cuda/support.h"

namespace kiln::cuda {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using testing::thrown;

constexpr std::string_view kScale =
    "size N\ninput X: f32[N]\ninput s: f32[]\nindex i < N\nY(i) = X(i) * s()\noutput Y";

template <typename T>
Buffer scalar(const T& value) {
  return {&value, Dims()};
}

TEST(Scalars, OfEveryTypeArriveWholeFromEitherSide) {
  const std::vector types = {f64, f32, f16, bf16, i64, u64, i32, u32, i16, u16, i8, u8, boolean};
  std::string text = "index i < 3\n";
  for (const DType type : types) {
    text += fmt::format("input s_{0}: {0}[]\nY_{0}(i) = s_{0}()\noutput Y_{0}\n", to_string(type));
  }
  const Kernel kernel = compile(parse(text), kGpu);
  const std::uint64_t bits = 0xc123456789abcd01;
  // Alternate ones are on the host, so each is once on either side.
  for (const std::size_t parity : {0, 1}) {
    std::vector<DeviceArray> arrays;
    std::vector<Buffer> inputs;
    std::vector<Buffer> outputs;
    for (const DType type : types) {
      const Buffer host(static_cast<const void*>(&bits), type, Dims());
      const bool stays = inputs.size() % 2 == parity;
      inputs.push_back(stays ? host : arrays.emplace_back(DeviceArray::copy_of(host, kGpu)));
      outputs.push_back(arrays.emplace_back(kGpu, type, Dims(3)));
    }
    kernel(inputs, outputs);
    for (const Buffer& output : outputs) {
      Array got(output.type(), {3});
      copy(output, got);
      const std::size_t bytes = size_of(got.type());
      EXPECT_EQ(std::memcmp(static_cast<char*>(got.data()) + (2 * bytes), &bits, bytes), 0)
          << to_string(got.type());
    }
  }
}

TEST(Scalars, AreReadAtTheCallAndNeedNoWorkspaceOrWait) {
  const Kernel kernel = compile(parse(kScale), kGpu);
  DeviceArray a = there(Floats{1, 2});
  DeviceArray b(kGpu, f32, {2});
  take_counters();
  float factor = 2;
  EXPECT_EQ(kernel.workspace_bytes({a, scalar(factor)}), 0);
  kernel({a, scalar(factor)}, {b});
  factor = 5;
  kernel({b, scalar(factor)}, {a});
  factor = 0;
  if (const auto counters = take_counters_now()) {
    EXPECT_EQ(counters->launches, 0);
  }
  EXPECT_THAT(here(a), ElementsAre(10, 20));
}

TEST(Scalars, AReplayedCallHasItsOwnValue) {
  const Kernel kernel =
      compile(parse("input X: f32[2]\ninput s: f32[]\nindex i < 2\nA(i) = X(i) + s()\n"
                    "B(i) = A(1 - i) + s()\nY(i) = B(1 - i) + s()\noutput Y"),
              kGpu, {.schedule = parse_schedule("A.in_memory()\nB.in_memory()")});
  const DeviceArray x(kGpu, f32, {2});
  DeviceArray y(kGpu, f32, {2});
  for (const float step : {1, 1, 1, 2, 1, 2, 2, 3}) {
    kernel({x, scalar(step)}, {y});
    EXPECT_THAT(here(y), Each(3 * step));
  }
}

TEST(Scalars, ArePositionsThatAreChecked) {
  const Kernel kernel = compile(
      parse("input X: f32[3, 2]\ninput at: i32[]\nindex i < 2\nY(i) = X(at(), i)\noutput Y"), kGpu);
  const DeviceArray x = DeviceArray::copy_of({Floats{0, 1, 2, 3, 4, 5}, {3, 2}}, kGpu);
  DeviceArray y(kGpu, f32, {2});
  kernel({x, scalar(2)}, {y});
  EXPECT_THAT(here(y), ElementsAre(4, 5));
  kernel({x, scalar(3)}, {y});
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [] { synchronize(kGpu); }),
              ::testing::HasSubstr("outside X"));
}

TEST(Scalars, MayBeConstantOrReplacedInPlace) {
  const Kernel kernel = compile(
      parse("input const c: f32[]\ninput s: f32[]\nnext() = s() * c()\noutput next in s"), kGpu);
  DeviceArray y(kGpu, f32, {});
  kernel({scalar(3.0F), scalar(1.1F)}, {y});
  EXPECT_THAT(here(y), ElementsAre(3 * 1.1F));
  kernel.bind({scalar(4.0F)})({y}, {y});
  EXPECT_THAT(here(y), ElementsAre(4 * (3 * 1.1F)));

  float out = 0;
  EXPECT_EQ(thrown(ErrorCode::argument, [&] { kernel({y, y}, {Buffer(&out, Dims())}); }),
            "output next is on cpu, but the kernel runs on cuda:0");
}

TEST(Scalars, GoWithExamplesOnTheGpu) {
  const DeviceArray x = there(Floats(64, 1));
  const TuneResult best = tune(
      parse("input s: f32[]\ninput X: f32[64]\nindex i < 64\nY(i) = X(i) * s()\noutput Y"), kGpu,
      {.budget = std::chrono::minutes(10),
       .cache = {.mode = CacheMode::off},
       .inputs = {scalar(2.0F), x},
       .progress = [](const TuneProgress&) { return false; }});
  EXPECT_GT(best.default_seconds, 0);
}

TEST(Scalars, MayOutnumberOneWordOfFlags) {
  std::string text;
  std::string total = "0";
  std::vector<float> values(70);
  std::vector<Buffer> inputs;
  for (std::size_t n = 0; n < values.size(); ++n) {
    text += fmt::format("input s{}: f32[]\n", n);
    total += fmt::format(" + s{}()", n);
    values[n] = static_cast<float>(n);
    inputs.push_back(scalar(values[n]));
  }
  const DeviceArray other = DeviceArray::copy_of(scalar(1000.0F), kGpu);
  inputs[65] = other;
  DeviceArray y(kGpu, f32, {});
  compile(parse(text + "Y() = " + total + "\noutput Y"), kGpu)(inputs, {y});
  EXPECT_THAT(here(y), ElementsAre((69 * 35) - 65 + 1000));
}

}  // namespace
}  // namespace kiln::cuda
