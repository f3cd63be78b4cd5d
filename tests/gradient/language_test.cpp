// Gradients of every construct of the language.

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "ir/op.h"
#include "tests/common/thrown.h"
#include "tests/gradient/check.h"

namespace kiln::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pointwise;

// `definitions` give Y from x, w, A, id and at.
Program over_vectors(const std::string& definitions) {
  return program_from(
      "size N = 7, M = 3; input x: f64[N], w: f64[M], A: f64[N, M], id: i32[N], at: i32[];"
      "index i < N, k < N, j < M, r < 3;" +
      definitions + "; output Y");
}

void expect_right(const std::string& definitions) {
  SCOPED_TRACE(definitions);
  const Program program = over_vectors(definitions);
  EXPECT_EQ(gradient_fault(program), "");
  const Program derivative = grad(program);
  EXPECT_EQ(gradient_fault(derivative), "") << "in the second derivative";
}

// The gradient of x, where Y has one element for each of `seed`.
Numbers gradient_at(const std::string& definitions, const Numbers& x, const Numbers& seed) {
  const Program program =
      program_from("size N = " + std::to_string(x.size()) + "; input x: f64[N]; index i < N;" +
                   definitions + "; output Y");
  const Dims shape = program.outputs()[0].rank == 0 ? Dims() : Dims(seed.size());
  return numbers_in(interpret(grad(program), {Buffer(x), Buffer(seed, shape)})[0]);
}

Numbers slopes_of(const std::string& formula, const Numbers& x) {
  return gradient_at("Y(i) = " + formula, x, Numbers(x.size(), 1));
}

TEST(Gradient, EveryMathFunctionOfTheTable) {
  for (const ir::Op op : ir::kAllOps) {
    if (class_of(op) != ir::OpClass::math) continue;
    const ir::OpTraits& row = traits(op);
    std::string first = row.curve == ir::Curve::positive_domain ? "x(i) + 3" : "x(i)";
    if (op == ir::Op::asin || op == ir::Op::acos || op == ir::Op::atanh) first = "x(i) * 0.4";
    expect_right("Y(i, j) = " + std::string(row.name) + "(" + first +
                 (row.arity == 2 ? ", w(j))" : ")"));
  }
}

TEST(Gradient, EveryOtherFunction) {
  for (const char* name : {"-", "abs", "relu", "sigmoid", "silu", "gelu", "gelu_tanh"}) {
    expect_right(std::string("Y(i) = ") + name + "(x(i))");
  }
  for (const char* name : {"sqrt", "rsqrt"}) {
    expect_right(std::string("Y(i) = ") + name + "(x(i) + 3)");
  }
  for (const char* formula :
       {"x(i) + w(j) - A(i, j)", "x(i) * w(j) / A(i, j)", "x(i) % w(j)", "min(x(i), w(j))",
        "max(x(i), A(i, j))", "clamp(x(i), w(j), A(i, j))", "pow(x(i), 3)", "pow(2, x(i))",
        "copysign(x(i), w(j)) * sign(x(i)) + trunc(w(j))",
        "x(i) * bitcast(f64, bitcast(u64, w(j)) & 0x8000000000000000 | 0x3ff0000000000000)",
        "where(random_uniform(f32, at(), i) < 0.7, x(i) * random_normal(f64, 1, i, j), 0)",
        "x(i) * floor(x(i)) + ceil(w(j)) + round(w(j)) + cast(i32, w(j))",
        "where(x(i) > w(j), x(i) * x(i), sin(x(i) * w(j)))", "x(i) * i / N + id(i)"}) {
    expect_right(std::string("Y(i, j) = ") + formula);
  }
}

TEST(Gradient, LgammaHasTheDigammaFunctionToFullPrecision) {
  constexpr double kAtHalf = -std::numbers::egamma - (2 * std::numbers::ln2);
  EXPECT_THAT(slopes_of("lgamma(x(i))", {1, 0.5, -0.5, 1e300}),
              Pointwise(DoubleNear(2e-15),
                        Numbers{-std::numbers::egamma, kAtHalf, kAtHalf + 2, std::log(1e300)}));
}

TEST(Gradient, KinksAndTiesAreAsInPyTorch) {
  EXPECT_THAT(slopes_of("hypot(x(i), 0) + copysign(x(i), 1)", {-1, 0, 1}), ElementsAre(-2, 0, 2));
  EXPECT_THAT(slopes_of("relu(x(i))", {-1, 0, 1}), ElementsAre(0, 0, 1));
  EXPECT_THAT(slopes_of("abs(x(i))", {-1, 0, 1}), ElementsAre(-1, 0, 1));
  EXPECT_THAT(slopes_of("max(x(i), 0)", {-1, 0, 1}), ElementsAre(0, 0.5, 1));
  EXPECT_THAT(slopes_of("min(x(i), 0)", {-1, 0, 1}), ElementsAre(1, 0.5, 0));
  EXPECT_THAT(slopes_of("clamp(x(i), 0, 1)", {-1, 0, 1, 2}), ElementsAre(0, 1, 1, 0));
  EXPECT_THAT(slopes_of("pow(x(i), 0) + pow(0, x(i) + 1)", {0, 1}), ElementsAre(0, 0));
  EXPECT_THAT(gradient_at("Y() = max_over(i, x(i))", {3, 1, 3}, {1}), ElementsAre(0.5, 0, 0.5));
  EXPECT_THAT(
      gradient_at("index p < 2, r < 2; Y(p) = max_over(r, x(2 * p + r))", {3, 3, 1, 2}, {1, 1}),
      ElementsAre(1, 0, 0, 1));
  EXPECT_THAT(
      gradient_at("index p < 1; B(p) = x(0); Y = scatter_max(B, {0}, x(i))", {3, 3, 1, 3}, {4}),
      ElementsAre(2, 1, 0, 1));
}

TEST(Gradient, WhatIsNotChosenGetsNoneThroughScattersSumsAndLongConditions) {
  // The slope of each root is 0.5 at 1, and NaN at -1.
  const auto slopes = [](const std::string& definitions) {
    return gradient_at("R(i) = sqrt(x(i));" + definitions, {1, 1, -1}, {1, 1, 1});
  };
  EXPECT_THAT(slopes("Z(i) = 0.0; S = scatter_add(Z, {i}, R(i)); Y(i) = where(i < 2, S(i), 0)"),
              ElementsAre(0.5, 0.5, 0));
  EXPECT_THAT(slopes("S = scatter(R, {0}, 0); Y(i) = where(i < 2, S(i), 0)"),
              ElementsAre(0, 0.5, 0));
  EXPECT_THAT(slopes("S(i) = cumsum(i, R(i)); Y(i) = where(i == 1, S(i), 0)"),
              ElementsAre(0.5, 0.5, 0));
  std::string condition = "i";
  for (int depth = 0; depth < 15; ++depth) condition = "(" + condition + " % 7)";
  EXPECT_THAT(slopes("Y(i) = where(" + condition + " < 2, R(i), 0)"), ElementsAre(0.5, 0.5, 0));
}

TEST(Gradient, SaturatedFunctionsHaveFiniteSlopes) {
  EXPECT_THAT(slopes_of("sigmoid(x(i)) + tanh(x(i))", {-1e4, 1e4}), ElementsAre(0, 0));
  for (const std::string name : {"silu", "gelu", "gelu_tanh"}) {
    EXPECT_THAT(slopes_of(name + "(x(i))", {-1e4, 1e4}), ElementsAre(0, 1)) << name;
  }
}

TEST(Gradient, Atan2HasFiniteSlopesAtAnyScale) {
  const auto slopes = [](double y, double x, double seed = 1) {
    return gradient_at("Y() = atan2(x(0), x(1))", {y, x}, {seed});
  };
  EXPECT_THAT(slopes(0, 0), ElementsAre(0, 0));
  EXPECT_THAT(slopes(0, -2), ElementsAre(-0.5, 0));
  EXPECT_THAT(slopes(0x1p1000, 0x1p1000), ElementsAre(0x1p-1001, -0x1p-1001));
  EXPECT_THAT(slopes(0x1p-1000, -0x1p-1000), ElementsAre(-0x1p999, -0x1p999));
  EXPECT_THAT(slopes(0x1p-1074, 0, 0x1p-74), ElementsAre(0, -0x1p1000));
  EXPECT_THAT(slopes(1, INFINITY), ElementsAre(0, 0));
  EXPECT_THAT(slopes(-INFINITY, INFINITY), ElementsAre(0, 0));
  EXPECT_THAT(slopes(NAN, 0), ::testing::Each(::testing::IsNan()));
}

TEST(Gradient, NothingLeaksFromTheSideNotTaken) {
  const Numbers x = {-1, 0, 4};
  EXPECT_THAT(slopes_of("where(x(i) > 0, sqrt(x(i)), 0)", x), ElementsAre(0, 0, 0.25));
  EXPECT_THAT(slopes_of("where(x(i) <= 0, x(i), 1 / x(i))", x), ElementsAre(1, 1, -0.0625));
  for (const char* floored :
       {"max(log(x(i)), -9)", "-min(9, -log(x(i)))", "clamp(log(x(i)), -9, 9)"}) {
    EXPECT_THAT(slopes_of(floored, {0, 4}), ElementsAre(0, 0.25)) << floored;
  }
  EXPECT_THAT(gradient_at("L(i) = log(x(i)); S(i) = L(i) * L(i) * 0 + L(i);"
                          "Y(i) = where(x(i) > 0, S(i), 0)",
                          x, {1, 1, 1}),
              ElementsAre(0, 0, 0.25));
  EXPECT_THAT(gradient_at("S(i) = sqrt(x(i)); Y() = sum(i, where(x(i) > 0, S(i), 0))", x, {1}),
              ElementsAre(0, 0, 0.25));
  EXPECT_THAT(gradient_at("S(i) = sqrt(x(i)); Y() = S(2)", x, {1}), ElementsAre(0, 0, 0.25));
}

TEST(Gradient, Reductions) {
  for (const char* definitions :
       {"Y(j) = sum(i, x(i) * A(i, j))", "Y() = sum({i, j}, exp(A(i, j)) * w(j))",
        "Y(i) = prod(j, A(i, j) + x(i))", "Y() = max_over({i, j}, A(i, j) * x(i))",
        "Y(j) = min_over(i, A(i, j))", "Y(i, j) = cumsum(i, A(i, j) * x(i))",
        "Y(i) = x(i) - sum(i, x(i) * x(i))", "Y(i) = sum(j, x(i))", "Y() = x(argmax(i, x(i)))",
        "Y(i) = where(i > 0, sum(i, x(i)) * sum(j, A(i - 1, j)), 0)",
        "Y(i) = where(i < N - 1, cumsum(i, x(i + 1)), 0)",
        "Y(i) = sum(k, where(k <= i, x(k) * max_over(j, A(k, j)), 0))"}) {
    expect_right(definitions);
  }
}

TEST(Gradient, Sorts) {
  for (const char* definitions :
       {"Y(i, j) = sort(i, A(i, j) * x(i))", "Y(j, r) = sort({r, i}, exp(A(i, j)))",
        "Y(i) = sort({i, j}, w(j))", "Y(i) = x(argsort(i, A(i, 0))) * sort(i, id(i))",
        "Y(i, j) = where(i > 0 && j > 0, sort(j, A(i - 1, j)), 0)", "Y, P = top_k(A, 2, axis = 0)",
        "Y(i) = where(i > 0, sort(i, sum(j, A(i, j) * w(j))), x(i))"}) {
    expect_right(definitions);
  }
}

TEST(Gradient, ProductsWithZeros) {
  const std::string product = "Y() = prod(i, x(i))";
  EXPECT_THAT(gradient_at(product, {2, 0, 3}, {1}), ElementsAre(0, 6, 0));
  EXPECT_THAT(gradient_at(product, {2, 0, 0}, {1}), ElementsAre(0, 0, 0));
  const Program first =
      grad(program_from("input x: f64[3]; index i < 3;" + product + "; output Y"));
  for (const Numbers& x : {Numbers{2, 0, 3}, Numbers{2, 0, 0}}) {
    Arrays inputs = some_inputs(first);
    inputs[0] = array_of(f64, {3}, x);
    const Verdict verdict = check_gradients(first, inputs);
    EXPECT_EQ(verdict.mismatch, "");
    EXPECT_GT(verdict.slopes, 0);
  }
}

TEST(Gradient, OwnCombiners) {
  const std::string affine = "{1, w(0)}, (p, q) -> {p[0] * q[0], p[1] * q[0] + q[1]})[1]";
  for (const std::string kind : {"Y(i) = scan", "Y(i) = reverse_scan", "Y() = reduce"}) {
    EXPECT_EQ(gradient_fault(over_vectors(kind + "(i, {A(i, 0), x(i)}, " + affine)), "") << kind;
  }
  expect_right("Y(i) = scan(i, {x(i)}, {w(1)}, (p, q) -> {p[0] * q[0]})[0]");
  // Two that are not associative, and one that is marked.
  expect_right("Y(i) = scan(i, {x(i)}, {w(1)}, (p, q) -> {tanh(0.5 * p[0] + q[0])})[0]");
  expect_right("Y() = reduce(i, {x(i)}, {w(1)}, (p, q) -> {q[0] - 0.9 * p[0]})[0]");
  expect_right(
      "Y(i) = reverse_scan(i, {x(i)}, {w(1)}, associative (p, q) -> {log(exp(p[0]) + "
      "exp(q[0]))})[0]");
  EXPECT_EQ(gradient_fault(over_vectors(
                "let s = reduce(k, {1.0, x(k), 0.0}, {0, 0, 0}, (p, q) -> let n = p[0] + q[0], "
                "d = q[1] - p[1], f = q[0] / max(n, 1) in {n, p[1] + d * f, p[2] + q[2] + d * d * "
                "p[0] * f}); Y() = s[2] / s[0]")),
            "");
}

TEST(Gradient, ComputedPositionsBecomeGathers) {
  for (const char* definitions :
       {"index p < N - 2; Y(p) = sum(r, x(p + r) * w(r))",
        "index p < (N - 1) / 2; Y(p) = sum(r, x(2 * p + r) * w(r))",
        "index p < N - 4; Y(p) = sum(r, x(p + 2 * r) * w(r))",
        "index p < (N - 2) / 3; Y(p) = sum(r, x(3 * p + 2 * r) * w(r))",
        "index p < (N - 1) / 2; Y(p) = sum(r, x(2 * p + 2 - r) * w(r))",
        "Y(i) = sum(r, where(i + r >= 1 && i + r <= N, x(i + r - 1), 0) * w(r))",
        "Y(i) = sum(r, x(clamp(i + r - 1, 0, N - 1)) * w(r))",
        "Y(i, j) = A(max(i - 2, 0), min(j + 1, M - 1)) * x(abs(i - 3))", "Y(i) = x(N - 1 - i)",
        "Y(j) = A(j, j)", "Y(i) = x(i / 2) * w(i % 3)", "Y(i) = x(0) * x(i) * x(N - 1)",
        "index f < N * M; Y(f) = A(f / M, f % M)", "Y(i) = A(i, id(i))", "Y(j) = x(j + at())",
        "index f < N * M; F(f) = sin(A(f / M, f % M)); Y(j, i) = F(j * N + i)",
        "Y(i) = x(where(i < 3, i + 4, i - 3))"}) {
    expect_right(definitions);
    EXPECT_THAT(to_string(grad(over_vectors(definitions))), Not(HasSubstr("scatter")))
        << definitions;
  }
}

TEST(Gradient, GathersAndScatters) {
  for (const char* definitions :
       {"Y(i, j) = A(id(i), j) * x(i)", "Y(i) = sum(j, w(id(i)) * A(i, j))", "Y(i) = x(i * i % N)",
        "Y(i) = where(id(i) > 0, w(id(i) - 1), x(i))",
        "Y(i) = sum(j, where(j < id(i), x(id(i) - 1) * w(j), 0))",
        "Y = scatter_add(w, {id(i)}, x(i) * x(i))", "Y = scatter(x, {2 * j}, exp(w(j)))",
        "Y = scatter(A, {id(0), j}, w(j))", "Y = scatter(w, {id(i)}, sin(x(i)))",
        "Y = scatter_max(w, {id(i)}, x(i))", "Y = scatter_min(w, {id(i)}, x(i) * A(i, j))"}) {
    expect_right(definitions);
  }
}

TEST(Gradient, EmptyAndTinySizes) {
  for (const char* definitions :
       {"Y(i) = sum(j, exp(x(i)) * w(j))", "Y(i) = sum(j, x(clamp(i + j - 1, 0, N - 1)))",
        "Y(i) = where(id(i) < M, w(id(i)), 0)", "Y(i) = x(i) * exp(x(0))",
        "index f < N * M; Y(f) = A(f / M, f % M)",
        "index p < N - 2; Y(p) = sum(j, x(p + 2) * w(j))",
        "Y(i) = max_over(k, x(k)) * (x(i) * sum(j, w(j)))",
        "Y() = reduce(i, {x(i)}, {sum(j, w(j))}, (p, q) -> {p[0] * q[0]})[0]"}) {
    const Program program = over_vectors(definitions);
    for (const std::int64_t n : {0, 1, 2}) {
      for (const std::int64_t m : {0, 1, 4}) {
        const SizeValues sizes = {{"N", n}, {"M", m}};
        EXPECT_EQ(check_gradients(program, some_inputs(program, sizes), sizes).mismatch, "")
            << definitions << " at " << n << " and " << m;
      }
    }
  }
}

TEST(Gradient, NarrowTypesAreStoredNarrowAndSummedWide) {
  const Program program = grad(program_from(
      "input x: bf16[], h: f16[600]; index i < 600; Y(i) = cast(f16, x() * h(i)); output Y"));
  const Array x = array_of(bf16, {}, {3});
  const Array ones = array_of(f16, {600}, Numbers(600, 1));
  const Arrays gradients = interpret(program, {x, ones, ones});
  EXPECT_EQ(gradients[0].type(), bf16);
  EXPECT_THAT(numbers_in(gradients[0]), ElementsAre(600));
  EXPECT_EQ(gradients[1].type(), f16);
  EXPECT_THAT(numbers_in(gradients[1]), Pointwise(DoubleNear(0), Numbers(600, 3)));
}

TEST(Gradient, LongChainsAndDeepExpressions) {
  std::string chain = "T0(i) = x(i)";
  for (int n = 1; n <= 300; ++n) {
    chain += ";T" + std::to_string(n) + "(i) = T" + std::to_string(n - 1) + "(i) + sin(x(i))";
  }
  EXPECT_THAT(gradient_at(chain + "; Y(i) = T300(i)", {0}, {1}), ElementsAre(301));
  std::string deep = "x(i)";
  for (int n = 0; n < 900; ++n) deep += " * x(i)";
  EXPECT_THAT(slopes_of(deep, {1}), ElementsAre(901));
  // What is under a guard stays one expression, and its derivative is the deeper of the two.
  const auto guarded = [](const std::string& value) { return "where(i >= 0, " + value + ", 0)"; };
  EXPECT_THAT(slopes_of(guarded(deep.substr(0, 4 + 7 * 300)), {1}), ElementsAre(301));
  EXPECT_THAT(thrown(ErrorCode::resource, [&] { slopes_of(guarded(deep), {1}); }),
              HasSubstr("make a part of it a tensor"));
}

TEST(Gradient, ArgumentsAndTheirNames) {
  const Program program = program_from(
      "input a: f32[2], n: i32[2], b: f64[], d_b: f32[]; index i < 2; u(i) = a(i) * n(i);"
      "v() = b(); c(i) = n(i); output u in a, c, v");
  const auto names = [](const std::vector<Parameter>& list) {
    std::string text;
    for (const Parameter& parameter : list)
      text += parameter.name + (parameter.in_place ? "! " : " ");
    return text;
  };
  EXPECT_EQ(names(grad(program).inputs()), "a n b d_b d_u d_v ");
  EXPECT_EQ(names(value_and_grad(program).outputs()), "u c v d_a d_b_2 d_d_b ");
  const Program chosen = grad(program, {.inputs = {"b", "a"}, .outputs = {"v"}});
  EXPECT_EQ(names(chosen.inputs()), "a n b d_b d_v ");
  EXPECT_EQ(names(chosen.outputs()), "d_b_2 d_a ");
  const Arrays inputs = some_inputs(chosen);
  EXPECT_THAT(numbers_in(interpret(chosen, {inputs.begin(), inputs.end()})[1]), ElementsAre(0, 0));
}

TEST(Gradient, AHandleTellsTensorsOfOneNameApart) {
  const Tensor first = input("W", f32, {2}), second = input("W", f64, {2});
  const Program program({first, second}, {sum(first), sum(second)});
  EXPECT_EQ(grad(program, {.inputs = {first}}).outputs().at(0).type, f32);
  EXPECT_EQ(grad(program, {.inputs = {second}}).outputs().at(0).type, f64);
}

TEST(Gradient, ErrorsNameTheCause) {
  const auto error = [](const Program& program, const GradOptions& options = {}) {
    return thrown(ErrorCode::program, [&] { grad(program, options); });
  };
  const Program program = over_vectors("Y(i) = x(i)");
  EXPECT_EQ(error(program, {.inputs = {"z"}}),
            "grad: the program has no input called z; its float inputs are: x, w, A");
  EXPECT_THAT(error(program, {.inputs = {"id"}}), HasSubstr("the input id is i32"));
  EXPECT_THAT(error(program, {.outputs = {"Y", "Y"}}), HasSubstr("the output Y is listed twice"));
  EXPECT_THAT(error(over_vectors("Y() = argmax(i, x(i))")), HasSubstr("no float output"));
  const Program custom =
      over_vectors("Y() = x(0) * reduce({i, j}, {A(i, j)}, {0}, (p, q) -> {p[0] + q[0]})[0]");
  EXPECT_THAT(error(custom), HasSubstr("<text>:4:1: cannot differentiate the reduce in Y"));
  EXPECT_EQ(error(custom, {.inputs = {"x"}}), "no error");
}

}  // namespace
}  // namespace kiln::testing
