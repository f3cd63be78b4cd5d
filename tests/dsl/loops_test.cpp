// What `iterate` means: in text, in C++ and in the interpreter.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <kiln/iterate.h>
#include <kiln/operations.h>

#include <cmath>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/dsl/evaluate.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// What follows is on line 4.
const std::string kPrelude =
    "size N = 3, T = 4;input A: f64[N], X: f32[T, N];index i < N, k < N, t < T, s < T;";
const Numbers kA = {1, 2, 3};
const Numbers kX = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

Program checked(const Program& program) {
  const std::string text = to_string(program);
  EXPECT_TRUE(parse(text) == program) << text;
  return program;
}

Program loop(const std::string& text) { return checked(program_of(kPrelude + text)); }

Numbers result(const std::string& text, int output = 0) {
  return Evaluation(loop(text), {kA, kX}).output(output);
}

std::string refusal(const std::string& text, ErrorCode code = ErrorCode::program) {
  return thrown(code, [&] { program_of(kPrelude + text); });
}

// The number of loops round the tensor of this name.
int depth_of(const Program& program, const std::string& name) {
  const auto ir = ir::ir_of(program);
  const auto tensor = std::ranges::find(ir->tensors, name, &ir::TensorInfo::name);
  if (tensor == ir->tensors.end()) return -1;
  int depth = 0;
  for (int loop = tensor->loop; loop >= 0; loop = ir->loops[loop].parent) ++depth;
  return depth;
}

TEST(Iterate, CarriesTensorsFromStepToStep) {
  EXPECT_THAT(result("Y = iterate(t, U = A) {;V(i) = 2 * U(i) + t;next U = V;};output Y"),
              ElementsAre(27, 43, 59));
  EXPECT_THAT(result("Y = iterate(t, U = A) { next U = U + X[t] };output Y"),
              ElementsAre(23, 28, 33));
  EXPECT_THAT(result("Y = iterate(t, A = A);{;next A(i) = A((i + 1) % N);};output Y"),
              ElementsAre(2, 3, 1));
}

TEST(Iterate, TakesAllNextValuesTogether) {
  const std::string fibonacci = "P, Q = iterate(t, a = 0, b = 1) {;next a = b;next b = a + b;};";
  EXPECT_THAT(result(fibonacci + "output P, Q", 0), ElementsAre(3));
  EXPECT_THAT(result(fibonacci + "output P, Q", 1), ElementsAre(5));
  EXPECT_THAT(result(fibonacci + "output Q"), ElementsAre(5));
}

TEST(Iterate, GivesTheInitialValuesAfterNoSteps) {
  for (const char* count : {"0", "T - 9"}) {
    EXPECT_EQ(result("index u < " + std::string(count) +
                     ";Y = iterate(u, U = A) { next U(i) = U(i) + X(u + 7, i) };output Y"),
              kA);
  }
}

TEST(Iterate, EndsAfterTheStepInWhichUntilIsTrue) {
  const auto doubled = [](const std::string& until) {
    return result("Y = iterate(t, U = A) {;until " + until + ";next U = 2 * U;};output Y").front();
  };
  EXPECT_EQ(doubled("true"), 2);
  EXPECT_EQ(doubled("t == 1"), 4);
  EXPECT_EQ(doubled("(U(0) >= 4)"), 8);
  EXPECT_EQ(doubled("any(U > 5, axis = 0)"), 4);
  EXPECT_EQ(doubled("t / 2"), 8);
  EXPECT_EQ(doubled("false"), 16);
}

TEST(Iterate, NestsAndKeepsNamesLocal) {
  const std::string text =
      "Y = iterate(t, U = A) {;"
      "  W = iterate(s, V = U) {;D(i) = where(s <= t, V(i) + 1, V(i));next V = D;};"
      "  D = W * 2;next U = D;};"
      "Z = iterate(t, U = Y) {;D = U - 1;next U = D;};output Z";
  EXPECT_THAT(result(text), ElementsAre(64, 80, 96));
  EXPECT_EQ(depth_of(loop(text), "V"), 2);
  EXPECT_THAT(result("Y = iterate(t, U = A) {;A = U + A;next U = A;};Z = Y - A;output Z"),
              ElementsAre(4, 8, 12));
}

TEST(Iterate, KeepsEveryStepByScattering) {
  const Program program = loop(
      "zero(s, i) = 0;"
      "Y, All = iterate(t, U = A, H = zero) {;next U = U + 1;next H = scatter(H, {t, i}, U(i));};"
      "output All");
  EXPECT_EQ(program.outputs()[0].type, f64);
  EXPECT_THAT(Evaluation(program, {kA, kX}).output(),
              ElementsAre(1, 2, 3, 2, 3, 4, 3, 4, 5, 4, 5, 6));
}

TEST(Iterate, WidensLiteralsToHoldWhatIsScattered) {
  for (const char* type : {"i64", "u32", "u64", "f64"}) {
    EXPECT_THAT(result(fmt::format("H = iterate(t, h = full(T, 0)) {{ next h = scatter(h, {{t}}, "
                                   "cast({}, 1000000000 * (t + 1))) }};output H",
                                   type)),
                ElementsAre(1e9, 2e9, 3e9, 4e9))
        << type;
  }
}

TEST(Iterate, LetsAnEarlierReductionKeepTheStepsIndex) {
  EXPECT_THAT(result("let total = sum(t, X(t, i));"
                     "Y = iterate(t, U = A) { next U(i) = U(i) + total * t };output Y"),
              ElementsAre(133, 158, 183));
}

TEST(Iterate, GivesLiteralsTheTypeOfTheirNextValue) {
  const std::vector<std::tuple<std::string, std::string, DType>> cases = {
      {"0", "U(i) + 1", i32},
      {"0", "U(i) + t", i64},
      {"0", "U(i) + X(t, i)", f32},
      {"0", "U(i) + A(i)", f64},
      {"0", "U(i) * 0.5", f32},
      {"0", "U(i) || A(i) > 2", boolean},
      {"0", "where(t == i, cast(u8, t), U(i))", u8},
      {"false", "U(i) + 1", i32},
      {"-inf", "max(U(i), A(i))", f64},
      {"1.0", "cast(i16, U(i) + 1)", i16},
      {"0.5", "cast(f16, U(i) + 1)", f16},
      {"0.5", "1", f32},
      {"cos(i)", "cast(bf16, U(i))", bf16},
      {"where(i == 0, 1, 0)", "U(i) + A(i)", f64},
  };
  for (const auto& [initial, next, type] : cases) {
    const Program program =
        loop("Z(i) = " + initial + ";Y = iterate(t, U = Z) { next U(i) = " + next + " };output Y");
    EXPECT_EQ(program.outputs()[0].type, type) << initial << ", " << next;
  }
  // The type passes from one carried tensor to the next.
  const Program chain = loop(
      "P, Q, R = iterate(t, a = 0, b = 0, c = 0) {;next a = b;next b = c;next c = c() + A(1);};"
      "output P");
  EXPECT_EQ(chain.outputs()[0].type, f64);
  EXPECT_THAT(Evaluation(chain, {kA, kX}).output(), ElementsAre(4));
}

TEST(Iterate, ComputesFloatsWithNoWidthAtTheWidthThatTheyMeet) {
  const std::string text =
      "Clock = iterate(t, c = 0.1) { next c = c + 0.1 };Y(i) = A(i) * Clock();output Y, Clock";
  EXPECT_EQ(result(text, 0)[0], 0.1 + 0.1 + 0.1 + 0.1 + 0.1);
  EXPECT_EQ(result(text, 1)[0], 0.1F + 0.1F + 0.1F + 0.1F + 0.1F);
  EXPECT_EQ(result("Y, C = iterate(t, U = A, c = 0.1) {;next U = U * c;next c = c;};output Y")[0],
            0.1 * 0.1 * 0.1 * 0.1);
}

TEST(Iterate, HasOneClockAmongF64) {
  // Ten times 0.1 is less than 1 in f64, and more in f32.
  const std::string text =
      "index r < 99;Y, Time, Steps = iterate(r, U = A, time = 0.0, n = 0) {;"
      "next U = U * cos(time), time = time + 0.1, n = n + 1;until time >= 1.0;};output Steps, Time";
  double time = 0;
  for (int step = 0; step < 12; ++step) time += 0.1;
  EXPECT_EQ(result(text, 0)[0], 12);
  EXPECT_EQ(result(text, 1)[0], time);
}

TEST(Iterate, DropsWhatNoOutputNeeds) {
  const Program both =
      loop("Y, Z = iterate(t, U = A, V = A) {;next U = U + 1;next V = V * U;};output Y");
  const Program one = loop("Y = iterate(t, U = A) { next U = U + 1 };output Y");
  EXPECT_EQ(ir::fingerprint(*ir::ir_of(both)), ir::fingerprint(*ir::ir_of(one)));
}

TEST(Iterate, HoistsWhatNoStepChangesUnlessItMayFail) {
  const auto text = [](const std::string& count, const std::string& formula) {
    return "index u < " + count + ";Y = iterate(u, U = A) {;F(i) = " + formula +
           ";G = F * 2;next U = U + G;};output Y";
  };
  for (const char* safe : {"A(N - 1 - i)", "where(i > 0, A(i - 1), 0)", "sum(k, A(k) * A(i))"})
    EXPECT_EQ(depth_of(loop(text("T", safe)), "G"), 0) << safe;
  for (const char* unsafe : {"A(i + T)", "A(cast(i64, X(0, i)) + 50)", "A(5)"}) {
    EXPECT_EQ(depth_of(loop(text("T", unsafe)), "G"), 1) << unsafe;
    EXPECT_EQ(depth_of(loop(text("T + 1", unsafe)), "G"), 0) << unsafe;
    EXPECT_EQ(result(text("T - 4", unsafe)), kA) << unsafe;
  }
  const Program nested = loop(
      "Y = iterate(t, U = A) {;W = iterate(s, V = A) { next V = V * V };next U = U + W;};output Y");
  EXPECT_EQ(depth_of(nested, "V"), 1);
}

TEST(Iterate, ReservesNoName) {
  const std::string text =
      "iterate(i) = A(i);next(i) = 1;until() = 2;return(i) = 3;function = scatter(next, {0}, 5);"
      "Y = kiln::iterate(t, U = iterate) {;next U(i) = U(i) + function(i) + return(i);"
      "until until() == t;};output Y";
  EXPECT_THAT(result(text), ElementsAre(25, 14, 15));
}

TEST(Iterate, RefusesEachMisuse) {
  const auto body = [](const std::string& lines) {
    return "Y = iterate(t, U = A) {;" + lines + ";};";
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {body("V = U"), "4:16: U is carried, but the body has no 'next U = ...'"},
      {body("next U = U;next U = A"), "6:6: U has its next already, on line 5"},
      {body("next A = U"), "A is not carried by the innermost loop"},
      {body("Z = iterate(s, V = U) {;next U = V;}"), "U is not carried by the innermost loop"},
      {body("next U = X"),
       "U is carried with the shape [N], but its next value has the shape [T, N]"},
      {body("next U = X[t]"), "U is carried as f64, but its next value is f32"},
      {body("next U = U(0)"), "so a formula for it lists its indices"},
      {body("next U(i) = sum(t, X(t, i))"), "t counts the steps of the loop at test.kiln:4:5"},
      {body("V(t) = 0"), "in its body a definition cannot run over it"},
      {body("Z = iterate(t, V = U) { next V = V }"), "another loop cannot run over it"},
      {body("index j < t + 1"), "the extent of j cannot depend on t"},
      {body("V = U[:t]"), "cannot depend on t"},
      {body("until U(i) > 0"), "until needs one truth value, but this depends on i"},
      {body("until U > 0"), "until needs one truth value, but Greater is bool[N]"},
      {body("until true;until false"), "has an until already"},
      {body("U(i) = 0"), "U is already declared"},
      {body("input B: f32[N]"), "'input' cannot be in the body of a loop"},
      {body("output U"), "'output' cannot be in the body of a loop"},
      {body("next U = Y"), "Y is used in its own definition"},
      {body("V = U;next U = V") + "output V", "unknown name V"},
      {body("next U = U") + "Z() = t", "the index t is unbound in Z"},
      {"let c = cumsum(t, X(t, 0));" + body("next U(i) = c"),
       "a scan or a sort cannot run along t"},
      {"next A = A", "next can be used only in the body of an iterate"},
      {"until true", "until can be used only in the body of an iterate"},
      {"Y, Z = iterate(t, U = A) { next U = U }", "the right side gives 1 tensor"},
      {"Y = iterate(t, U = A, U = A) { next U = U }", "U is already declared"},
      {"Y = iterate(N, U = A) { next U = U }", "N is not an index"},
      {"Y = iterate({t, s}, U = A) { next U = U }", "iterate runs along one index, not 2"},
      {"Y = iterate(t, c = 300) { next c = cast(u8, c()) }", "the literal 300 does not fit in u8"},
      {"Y = iterate(t, c = 0.5) { next c = cast(i32, c()) }", "cannot hold its literal 0.5"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(refusal(text), HasSubstr(message)) << text;
  EXPECT_THAT(refusal(body("next U(i) = X(t + 1, i) + U(i)"), ErrorCode::out_of_bounds),
              HasSubstr("reads outside X"));
  EXPECT_THAT(refusal("Y = iterate(t) { }", ErrorCode::syntax), HasSubstr("a tensor to carry"));
  EXPECT_THAT(refusal("Y = iterate(t, U = A)", ErrorCode::syntax),
              HasSubstr("the body of the loop"));

  std::string deep = "next U0 = U0";
  for (int n = 0; n < 17; ++n) {
    deep = fmt::format("index t{0} < 2;Y{0} = iterate(t{0}, U{0} = A) {{;{1};next U{0} = U{0};}}",
                       n + 1, deep);
  }
  EXPECT_THAT(refusal(deep, ErrorCode::resource), HasSubstr("loops are nested more than 16 deep"));
}

class IterateInCpp : public ::testing::Test {
 protected:
  const Size n_{"N", 3};
  const Size steps_{"T", 4};
  const Tensor a_ = input("A", f64, {n_});
  const Tensor x_ = input("X", f32, {steps_, n_});
  const Index i_{"i", n_};
  const Index t_{"t", steps_};
};

TEST_F(IterateInCpp, IsTheSameProgramAsInText) {
  int calls = 0;
  const auto step = [&](const std::vector<Tensor>& carried) -> std::vector<Tensor> {
    ++calls;
    const Tensor v("V");
    v(i_) = carried[0](i_) + x_(t_, i_);
    until(max_over(i_, v(i_)) > 10);
    return {v, carried[1] + sum(v)};
  };
  const Program program = checked(Program({a_, x_}, iterate(t_, {a_, full({}, 0)}, step)));
  const Program text = loop(
      "Y, S = iterate(t, U = A, c = 0) {;V(i) = U(i) + X(t, i);until max_over(i, V(i)) > 10;"
      "next U = V, c = c + sum(V);};output Y, S");
  EXPECT_EQ(ir::fingerprint(*ir::ir_of(program)), ir::fingerprint(*ir::ir_of(text)));
  EXPECT_THAT(Evaluation(program, {kA, kX}).output(1), ElementsAre(12 + 27));
  EXPECT_EQ(calls, 2);
}

TEST_F(IterateInCpp, RefusesWhatEscapesItsBody) {
  Tensor inside;
  Tensor invariant;
  const Tensor last = iterate(t_, a_, [&](const Tensor& u) {
    invariant = a_ * 2;
    return inside = (u + invariant).named("V");
  });
  const auto refusal = [](const auto& action) { return thrown(ErrorCode::program, action); };
  EXPECT_THAT(refusal([&] { Program({a_}, {inside}); }), HasSubstr("V belongs to the body"));
  EXPECT_THAT(refusal([&] { inside + last; }), HasSubstr("V belongs to the body"));
  EXPECT_THAT(refusal([&] { iterate(t_, inside, std::identity()); }), HasSubstr("V belongs"));
  EXPECT_THAT(refusal([&] { iterate(t_, a_, [&](const Tensor&) { return inside; }); }),
              HasSubstr("V belongs"));
  EXPECT_THAT(refusal([&] { iterate(t_, a_, [](const Tensor&) { return Tensor("W"); }); }),
              HasSubstr("W is used before it is defined"));
  EXPECT_THAT(refusal([&] { iterate(t_, {a_, a_}, [&](const auto&) { return std::vector{a_}; }); }),
              HasSubstr("one next value for each of the 2 carried, but gives 1"));
  EXPECT_THAT(refusal([&] { iterate(t_, std::vector<Tensor>(), std::identity()); }),
              HasSubstr("at least one tensor"));
  EXPECT_THAT(refusal([&] { until(true); }), HasSubstr("only in the body"));
  // After all those failures no loop is open.
  checked(Program({a_, x_}, {last, invariant, full({}, sum(t_, x_(t_, 0)))}));
}

TEST(InterpretedLoop, TakesManyStepsWithoutRecursing) {
  const Program program = program_of(
      "size T = 20000;index t < T, s < T;zero(s) = 0;"
      "C, All = iterate(t, c = 0, H = zero) {;next c = c() + 2;next H = scatter(H, {t}, c());};"
      "output All");
  Evaluation evaluation(program, {});
  // A pass over H in each step would take 400 million.
  std::int64_t work = 20'000'000;
  EXPECT_EQ(evaluation.interpreter().element(0, 19'999, work).value().integer, 39'998);
}

TEST(InterpretedLoop, FollowsOneElementWhenWholeStepsAreTooMuchWork) {
  const auto sample = [](const std::string& formula, std::int64_t work) {
    Evaluation evaluation(program_of("size N = 1000000000, T = 2000;index i < N, t < T;Z(i) = i;"
                                     "Y = iterate(t, U = Z) { next U(i) = " +
                                     formula + " };output Y"),
                          {});
    return evaluation.interpreter().element(0, 5000, work);
  };
  EXPECT_EQ(sample("U(i) + t", 1'000'000).value().integer, 5000 + (1999 * 1000));
  EXPECT_FALSE(sample("U(max(i - 1, 0)) + U(min(i + 1, N - 1))", 300'000).has_value());
}

TEST(InterpretedLoop, BoundsItsErrors) {
  const auto element = [](const std::string& until) {
    return Evaluation(
               loop("Y = iterate(t, U = A) {;next U = sin(U) + 1;until " + until + ";};output Y"),
               {kA, kX})
        .element(0);
  };
  EXPECT_GT(element("false").error, element("true").error);
  EXPECT_LT(element("false").error, 1e-14);
  EXPECT_TRUE(element("exp(U(0)) == exp(A(0) * 1)").unstable());
}

// A sum of one step says nothing of the same sum in another.
TEST(InterpretedLoop, TellsTheValuesOfDifferentStepsApart) {
  const Program program = loop(
      "Y, Z = iterate(t, a = 0.0, b = 0.0) {;next a = sum(i, sin(X(t, i)));next b = a;};"
      "D() = Y() - Z();output D");
  EXPECT_NEAR(Evaluation(program, {kA, kX}).output()[0],
              std::sin(10) + std::sin(11) + std::sin(12) - std::sin(7) - std::sin(8) - std::sin(9),
              1e-5);
}

}  // namespace
}  // namespace kiln::testing
