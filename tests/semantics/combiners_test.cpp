// Which of the user's combiners are regrouped, and what becomes of the others.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/programs/compiling.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string kWelford =
    "(p, q) -> let n = p[0] + q[0], d = q[1] - p[1], w = q[0] / max(n, 1) "
    "in {n, p[1] + d * w, p[2] + q[2] + d * d * p[0] * w}";
const std::string kDecay = "{x(i)}, {0}, (p, q) -> {0.5 * p[0] + q[0]}";

// `rest` is the elements, the initial values and the combiner. Only what it reads is an input.
Program scan_of(const std::string& rest) {
  std::string text = "size N = 100; index i < N;";
  for (const auto& [name, type] :
       {std::pair("x", "f32"), {"z", "f32"}, {"n", "i32"}, {"b", "u8"}}) {
    if (rest.find(fmt::format("{}(i)", name)) != std::string::npos)
      text += fmt::format("input {}: {}[N];", name, type);
  }
  return program_from(text + "y(i) = scan(i, " + rest + ")[0]; output y");
}

bool runs_in_order(const Program& program) {
  return Lowered(program).compute("y").reduction.sequential;
}

TEST(Combiners, AreRegroupedIfAlgebraProvesThemAssociative) {
  for (const char* rest : {
           "{x(i)}, {0}, (p, q) -> {p[0] + q[0]}",
           "{x(i)}, {0}, (p, q) -> {q[0]}",
           "{x(i)}, {0}, (p, q) -> {p[0] + q[0] - 0.1 * p[0] * q[0]}",
           "{x(i), z(i)}, {1, 0}, (p, q) -> {p[0] * q[0], p[1] * q[0] + q[1]}",
           "{x(i), z(i)}, {1, 0}, (p, q) -> {p[0] * q[0], fma(p[1], q[0], q[1])}",
           "{x(i), z(i)}, {1, 0}, (p, q) -> {p[0] * q[0] - p[1] * q[1], p[0] * q[1] + p[1] * q[0]}",
           "{x(i), x(i)}, {0, 0}, (p, q) -> {min(p[0], q[0]), max(q[1], p[1])}",
           "{x(i), x(i)}, {0, 0}, (p, q) -> {p[0] + q[0], max(p[1], p[0] + q[1])}",
           "{x(i), z(i)}, {0, 0}, (p, q) -> {max(min(p[0], q[1]), q[0]), min(p[1], q[1])}",
           "{x(i), z(i) > 0}, {0, false}, (p, q) -> {where(q[1], q[0], p[0] + q[0]), p[1] || q[1]}",
           "{x(i)}, {0}, (p, q) -> {where(isnan(q[0]), p[0], q[0])}",
           "{n(i), n(i)}, {0, 0}, (p, q) -> {p[0] ^ q[0], q[1] | p[1]}",
           "{n(i) > 0}, {false}, (p, q) -> {p[0] != q[0]}",
       }) {
    EXPECT_FALSE(runs_in_order(scan_of(rest))) << rest;
  }
}

TEST(Combiners, RunInOrderOtherwise) {
  for (const std::string& rest : std::vector<std::string>{
           kDecay,
           "{x(i)}, {0}, (p, q) -> {p[0] - q[0]}",
           "{x(i)}, {0}, (p, q) -> {max(p[0] + q[0], 0)}",
           "{x(i)}, {0}, (p, q) -> {cast(f16, p[0] + q[0])}",
           "{1.0, x(i), 0.0}, {0, 0, 0}, " + kWelford,
           // A NaN between two numbers hides the later only in one grouping.
           "{x(i)}, {0}, (p, q) -> {where(q[0] > p[0], q[0], p[0])}",
           // These would be associative if integers did not wrap.
           "{n(i), n(i)}, {0, 0}, (p, q) -> {p[0] + q[0], max(p[1], p[0] + q[1])}",
           "{n(i), i}, {1, 0}, (p, q) -> {p[0] * q[0], p[1] * q[0] + q[1]}",
           // Over the reals, the second component of Knuth's TwoSum stays as it is.
           ("{x(i), 0.0}, {0, 0}, (p, q) -> let s = p[0] + q[0], t = s - p[0] "
            "in {s, p[1] + ((p[0] - (s - t)) + (q[0] - t))}"),
           "{x(i)}, {0}, (p, q) -> {p[0] + (q[0] + 8388608 - 8388608)}",
           // Kahan's sum.
           "{x(i), 0.0}, {0, 0}, (p, q) -> let e = q[0] - p[1], t = p[0] + e in {t, t - p[0] - e}",
       }) {
    EXPECT_TRUE(runs_in_order(scan_of(rest))) << rest;
  }
}

TEST(Combiners, AProofThatWouldNeverEndIsGivenUp) {
  std::string lets = "a0 = p[0] + q[0] + 1";
  for (int n = 1; n <= 60; ++n)
    lets += fmt::format(", a{0} = a{1} * a{1} + max(a{1}, {0})", n, n - 1);
  EXPECT_TRUE(runs_in_order(scan_of("{x(i)}, {0}, (p, q) -> let " + lets + " in {a60}")));
}

TEST(Combiners, OneThatIsNotAssociativeGivesTheLoopsAnswer) {
  const Program program = scan_of(kDecay);
  constexpr int kLength = 200000;
  const Array x = fractions(f32, {kLength});
  Numbers expected;
  float state = 0;
  for (const float element : x.values<float>()) expected.push_back(state = 0.5F * state + element);
  for (const Sizes& sizes : {Sizes(), Sizes{{"N", kLength}}})
    EXPECT_TRUE(numbers_in(call(kernel_for(program, {.sizes = sizes}), program, {x})[0]) ==
                expected);
}

TEST(Combiners, NoScheduleRegroupsOneThatRunsInOrder) {
  for (const char* verbs : {"y.vectorize(i)", "y.tile(i, 8)", "y.split(i, 4)"}) {
    EXPECT_THAT(thrown(ErrorCode::schedule, [&] { Lowered(scan_of(kDecay), verbs); }),
                HasSubstr("not known to be associative"))
        << verbs;
  }
}

TEST(Combiners, ExplainSaysWhichRunInOrder) {
  const auto explained = [](const std::string& rest) {
    return explain(scan_of(rest), Device::cpu(), {.cache = {.mode = CacheMode::off}},
                   {.measure = false});
  };
  EXPECT_THAT(to_string(explained(kDecay)), HasSubstr("The combiner of y runs in order"));
  EXPECT_THAT(to_html(explained(kDecay)), HasSubstr("The combiner of y runs in order"));
  EXPECT_THAT(to_json(explained(kDecay)), HasSubstr(R"("in_order":["y"])"));
  EXPECT_THAT(to_string(explained("{x(i)}, {0}, (p, q) -> {p[0] + q[0]}")),
              Not(HasSubstr("in order")));
}

TEST(Combiners, AMarkLetsOneBeRegroupedAndSurvivesPrinting) {
  for (const std::string& rest : std::vector<std::string>{
           "{1.0, x(i), 0.0}, {0, 0, 0}, associative " + kWelford,
           "{z(i), x(i), 0.0}, {0, 0, 0}, associative " + kWelford,
           ("{x(i), 1.0}, {-inf, 0}, associative (p, q) -> let m = max(p[0], q[0]) in "
            "{m, p[1] * exp(p[0] - m) + q[1] * exp(q[0] - m)}"),
           "{x(i)}, {-inf}, associative (p, q) -> {log(exp(p[0]) + exp(q[0]))}",
           "{x(i)}, {0}, associative (p, q) -> {sqrt(p[0] * p[0] + q[0] * q[0])}",
           ("{x(i), i}, {-inf, -1}, associative (p, q) -> let later = q[0] > p[0] in "
            "{where(later, q[0], p[0]), where(later, q[1], p[1])}"),
           "{b(i)}, {0}, associative (p, q) -> {min(p[0] + q[0], 255)}",
           "{n(i)}, {1}, associative (p, q) -> {p[0] * q[0] % 1009}",
       }) {
    const Program program = scan_of(rest);
    EXPECT_FALSE(runs_in_order(program)) << rest;
    EXPECT_FALSE(runs_in_order(parse(to_string(program)))) << rest;
    EXPECT_NE(ir::fingerprint(*ir::ir_of(program)),
              ir::fingerprint(*ir::ir_of(scan_of(replaced(rest, "associative", "")))));
  }
}

TEST(Combiners, AFalseMarkIsRefusedWithValuesThatShowIt) {
  for (const char* combined :
       {"0.5 * p[0] + q[0]", "0.999 * p[0] + q[0]", "p[0] - q[0]", "p[0] / q[0]",
        "abs(p[0] + q[0])", "max(p[0] + q[0], 0)", "tanh(p[0] + q[0])", "floor(p[0] + q[0])",
        "clamp(p[0] + q[0], -100, 100)"}) {
    const std::string rest = fmt::format("{{x(i)}}, {{0}}, associative (p, q) -> {{{}}}", combined);
    EXPECT_THAT(thrown(ErrorCode::program, [&] { scan_of(rest); }),
                AllOf(HasSubstr("is marked associative, but is not"), HasSubstr("with a = {")))
        << combined;
  }
  EXPECT_THAT(thrown(ErrorCode::program,
                     [] { scan_of("{n(i)}, {0}, associative (p, q) -> {31 * p[0] + q[0]}"); }),
              HasSubstr("is marked associative, but is not"));
}

TEST(Combiners, AreMarkedInCpp) {
  const Size n("N", 100);
  const Index i("i", n);
  const Tensor x = input("x", f32, {n});
  const Combiner length = [](const Tuple& p, const Tuple& q) -> Tuple {
    return {sqrt(p[0] * p[0] + q[0] * q[0])};
  };
  for (const bool is_marked : {false, true}) {
    Tensor y("y");
    y(i) = scan(i, {x(i)}, {0}, is_marked ? associative(length) : length)[0];
    EXPECT_EQ(runs_in_order(Program({x}, {y})), !is_marked);
  }
  const Combiner gap = [](const Tuple& p, const Tuple& q) -> Tuple { return {p[0] - q[0]}; };
  EXPECT_THAT(thrown(ErrorCode::program, [&] { reduce(i, {x(i)}, {0}, associative(gap)); }),
              AllOf(HasSubstr("combiners_test.cpp"), HasSubstr("but is not")));
  EXPECT_THAT(thrown(ErrorCode::program, [&] { reduce(i, {x(i)}, {0}, associative(nullptr)); }),
              HasSubstr("empty function"));
}

TEST(Combiners, GradientsRunInOrderOnlyWhereTheirReductionDoes) {
  const auto gradient_loops = [](const std::string& rest) {
    return Lowered(grad(scan_of(rest))).text();
  };
  const std::string welford = "{z(i), x(i), 0.0}, {0, 0, 0}, ";
  EXPECT_THAT(gradient_loops(welford + "associative " + kWelford), Not(HasSubstr("in order")));
  EXPECT_THAT(gradient_loops("{x(i)}, {0}, (p, q) -> {tanh(p[0] + q[0])}"), HasSubstr("in order"));
  // Its slope is a constant, so the gradient needs no state of the reduction's.
  EXPECT_THAT(gradient_loops(kDecay), Not(HasSubstr("in order")));
}

}  // namespace
}  // namespace kiln::testing
