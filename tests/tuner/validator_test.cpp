// Random inputs and the validation of answers, with made-up kernels.
#include <gmock/gmock.h>
#include <kiln/program.h>

#include <algorithm>

#include "dsl/ir_of.h"
#include "jit/compile.h"
#include "runtime/cpu/executable.h"
#include "runtime/executable.h"
#include "tests/common/thrown.h"
#include "tuner/measure/random_inputs.h"
#include "tuner/measure/validator.h"

namespace kiln::tuner {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Lt;
using testing::thrown;
using ProgramPointer = std::shared_ptr<const ir::Program>;

/// For a program with no sizes.
Kernel kernel_from(const ProgramPointer& program, cpu::Entry run) {
  const cpu::ByteCount none = [](const cpu::Context*) -> std::int64_t { return 0; };
  const cpu::ConstantBytes no_constants = [](const cpu::Context*, auto) -> std::int64_t {
    return 0;
  };
  return jit::kernel_of({cpu::make_executable(
      {.program = program}, {none, none, no_constants, [](cpu::Context*) {}, run})});
}

template <typename T>
T* argument(const cpu::Context* context, int number) {
  return static_cast<T*>(context->arguments[number]);
}

TEST(RandomInputs, IntegersSuitWhatTheyAreUsedFor) {
  const ProgramPointer program = ir::ir_of(parse(R"(
    input starts: i32[51]
    input columns: i64[400]
    input weights: i8[400]
    input x: f16[7]
    index i < 50, k < 400
    picked(k) = columns(k)
    y(i) = sum(k, where(starts(i) <= k && k < starts(i + 1), weights(k) * x(picked(k)), 0))
    output y)"));
  const std::vector<Array> inputs = random_inputs(*program, {}, Distribution::natural);
  const auto starts = inputs[0].values<std::int32_t>();
  EXPECT_TRUE(std::ranges::is_sorted(starts));
  EXPECT_EQ(starts.back(), 400);
  EXPECT_EQ(std::ranges::min(inputs[1].values<std::int64_t>()), 0);
  EXPECT_EQ(std::ranges::max(inputs[1].values<std::int64_t>()), 6);
  EXPECT_LT(std::ranges::min(inputs[2].values<std::int8_t>()), -100);
}

TEST(RandomInputs, AreNarrowedUntilTheKernelAcceptsThem) {
  const ProgramPointer gather = ir::ir_of(
      parse("input id: i32[99]\ninput T: f32[9]\nindex i < 99\ny(i) = T(id(i) - 1)\noutput y"));
  const Workload one_based =
      Workload::generate(gather, {}, kernel_from(gather, [](cpu::Context* c) {
                           if (std::ranges::count(std::span(argument<int>(c, 0), 99), 0) > 0)
                             c->fault = 2;
                         }));
  const int* ids = static_cast<const int*>(one_based.inputs()[0].data());
  EXPECT_THAT(std::vector(ids, ids + 99), Each(AllOf(Ge(1), Lt(9))));

  const Kernel fussy = kernel_from(gather, [](cpu::Context* c) { c->fault = 2; });
  EXPECT_THAT(thrown(ErrorCode::out_of_bounds, [&] { Workload::generate(gather, {}, fussy); }),
              HasSubstr("random data does not suit this program, so give it inputs"));

  const ProgramPointer root =
      ir::ir_of(parse("input x: f32[99]\nindex i < 99\ny(i) = sqrt(x(i))\noutput y"));
  Workload real = Workload::generate(root, {}, kernel_from(root, [](cpu::Context* c) {
                                       for (int i = 0; i < 99; ++i)
                                         argument<float>(c, 1)[i] =
                                             std::sqrt(argument<float>(c, 0)[i]);
                                     }));
  EXPECT_TRUE(
      std::ranges::all_of(real.outputs()[0].values<float>(), [](float y) { return y > 0; }));
}

Validator validator_of(Workload& workload, const Kernel& kernel, std::int64_t work) {
  workload.run(kernel);
  return {workload, kernel, work};
}

constexpr int kRows = 3000;
constexpr int kLength = 64;
/// Enough for a few rows in a hundred.
constexpr std::int64_t kWork = 30'000;

ProgramPointer row_sums_program() {
  return ir::ir_of(
      parse("input X: f32[3000, 64]\nindex i < 3000, k < 64\ny(i) = sum(k, X(i, k))\noutput y"));
}

enum class Flaw : std::uint8_t { none, other_order, one_term_missing, one_row_unwritten, all_off };

template <Flaw flaw>
void row_sums(cpu::Context* context) {
  for (int i = 0; i < kRows; ++i) {
    const float* row = argument<float>(context, 0) + (i * kLength);
    float sum = flaw == Flaw::all_off ? 0.01F : 0;
    for (int k = flaw == Flaw::one_term_missing && i == 1234 ? 1 : 0; k < kLength; ++k) {
      sum += row[flaw == Flaw::other_order ? kLength - 1 - k : k];
    }
    if (flaw != Flaw::one_row_unwritten || i != 1234) argument<float>(context, 1)[i] = sum;
  }
}

TEST(Validator, AcceptsAnotherOrderAndFindsOneWrongElement) {
  const ProgramPointer program = row_sums_program();
  Workload workload(program, {}, random_inputs(*program, {}, Distribution::natural));
  Validator validator = validator_of(workload, kernel_from(program, row_sums<Flaw::none>), kWork);
  const auto error_of = [&](cpu::Entry run) {
    return thrown(ErrorCode::internal, [&] { validator.check(kernel_from(program, run)); });
  };
  EXPECT_TRUE(validator.check(kernel_from(program, row_sums<Flaw::other_order>)));
  EXPECT_THAT(error_of(row_sums<Flaw::one_row_unwritten>), HasSubstr("wrong answer: y[1234] is"));
  EXPECT_THAT(error_of(row_sums<Flaw::one_term_missing>), HasSubstr("wrong answer: y[1234] is"));
  EXPECT_THAT(error_of(row_sums<Flaw::all_off>), HasSubstr("wrong answer"));

  for (const cpu::Entry flawed : {row_sums<Flaw::all_off>, row_sums<Flaw::one_row_unwritten>}) {
    EXPECT_THAT(thrown(ErrorCode::internal,
                       [&] { validator_of(workload, kernel_from(program, flawed), kWork); }),
                HasSubstr("wrong answer"));
  }
}

TEST(Validator, BeyondTheInterpreterOnlyCloseAnswersAreConfirmed) {
  const ProgramPointer program = row_sums_program();
  Workload workload(program, {}, random_inputs(*program, {}, Distribution::natural));
  Validator validator = validator_of(workload, kernel_from(program, row_sums<Flaw::none>), 0);
  EXPECT_TRUE(validator.check(kernel_from(program, row_sums<Flaw::other_order>)));
  EXPECT_FALSE(validator.check(kernel_from(program, row_sums<Flaw::one_term_missing>)));
}

template <int first, int second>
void answers(cpu::Context* context) {
  argument<std::int64_t>(context, 1)[0] = first;
  argument<std::int64_t>(context, 1)[1] = second;
}

TEST(Validator, AnArgmaxMayFlipOnlyAtANearTie) {
  const ProgramPointer program = ir::ir_of(parse(R"(
    input X: f32[2, 2, 3]
    index i < 2, j < 2, k < 3
    y(i) = argmax(j, sum(k, X(i, j, k)))
    output y)"));
  const std::vector<float> x = {0.1F, 0.7F, 0.3F, 0.3F, 0.1F, 0.7F, 1, 1, 1, 2, 2, 2};
  std::vector<Array> inputs;
  inputs.push_back(Array::copy_of({x, {2, 2, 3}}, f32));
  Workload workload(program, {}, std::move(inputs));
  Validator validator = validator_of(workload, kernel_from(program, answers<0, 1>), kWork);
  EXPECT_TRUE(validator.check(kernel_from(program, answers<1, 1>)));
  EXPECT_THAT(
      thrown(ErrorCode::internal, [&] { validator.check(kernel_from(program, answers<0, 0>)); }),
      HasSubstr("y[1] is 0, not 1"));
}

}  // namespace
}  // namespace kiln::tuner
