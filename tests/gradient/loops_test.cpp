// Gradients through `iterate`.

#include <gmock/gmock.h>

#include <numeric>

#include "dsl/interpreter/interpreter.h"
#include "dsl/ir_of.h"
#include "tests/common/thrown.h"
#include "tests/gradient/check.h"

namespace kiln::testing {
namespace {

using ::testing::HasSubstr;

const std::string kPrelude =
    "size N = 3, T = 4;input A: f64[N], X: f64[T, N], W: f64[N, N];"
    "index i < N, k < N, t < T, s < T;";

const std::string kLstm = R"(
size T = 4, B = 2, D = 3, H = 2
input X: f64[T, B, D], W: f64[D, 4 * H], R: f64[H, 4 * H], h0: f64[B, H]
index t < T, s < T, b < B, j < H
zero(s, b, j) = 0
Hidden, Cell, Y = iterate(t, h = h0, c = full({B, H}, 0), all = zero) {
  G = matmul(X[t], W) + matmul(h, R)
  c1(b, j) = sigmoid(G(b, H + j)) * c(b, j) + sigmoid(G(b, j)) * tanh(G(b, 2 * H + j))
  h1(b, j) = sigmoid(G(b, 3 * H + j)) * tanh(c1(b, j))
  next h = h1, c = c1, all = scatter(all, {t, b, j}, h1(b, j))
}
output Y
)";

// A recurrence that writes one element a step, and reads the one before.
const std::string kInPlace = R"(
size T = 4
input X: f64[T], Start: f64[T]
index t < T
Y = iterate(t, C = Start) {
  next C = scatter(C, {t}, X(t) * where(t > 0, sin(C(t - 1)), 1) + C(t) * C(t))
}
output Y
)";

// What the interpreter spends on all of a program's outputs.
std::int64_t work_of(const Program& program, const SizeValues& sizes) {
  const auto source = ir::ir_of(program);
  const Arrays arrays = some_inputs(program, sizes);
  const std::vector<Buffer> inputs(arrays.begin(), arrays.end());
  ir::Interpreter interpreter(*source, values_of(*source, sizes), inputs, {.bounds = false});
  std::int64_t work = ir::Interpreter::kUnlimited;
  for (int output = 0; output < std::ssize(source->outputs); ++output) {
    const std::vector<std::int64_t>& shape = interpreter.shape(output);
    const auto count = std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
    for (std::int64_t n = 0; n < count; ++n) interpreter.element(output, n, work);
  }
  return ir::Interpreter::kUnlimited - work;
}

TEST(LoopGradients, AgreeWithFiniteDifferences) {
  for (const char* text : {
           "Y = iterate(t, U = A) { next U = tanh(matmul(W, U) + X[t]) }",
           "Y = iterate(t, U = A) { next U(i) = where(i > 0, U(i - 1) * U(i), U(i)) * 0.3 + t }",
           "Y, Z = iterate(t, U = A, V = X[0]) { next U = sin(V) * A, V = U }",
           "Y, Z = iterate(t, U = A, V = A) {;P = cos(U * V);next U = P, V = P;}",
           "Y = iterate(t, U = A) { next U = X[t] }",
           "Y = iterate(t, U = A) { next U = W[0] }",
           "Y = iterate(t, U = A) { next U = U }",
           "Y = iterate(t, c = 1) { next c = c() * where(t > 0, X(t - 1, 1), 2) }",
           "Y = iterate(k, D = W) {;index j < N;next D(i, j) = min(D(i, j), D(i, k) + D(k, j));}",
           "Y = iterate(t, U = X) { next U = scatter_add(U, {t, i}, U(T - 1 - t, i) * A(i)) }",
           ("Y = iterate(t, U = X) { next U = scatter_max(scatter(U, {t, 0}, U(0, 1) * A(0)), "
            "{0, i}, U(t, i) * A(i)) }"),
           ("Y, P = iterate(t, U = A, p = 0) {;next p = argmax(i, U(i));"
            "next U = scatter(U, {p()}, sin(U(p()) * X(t, p())));}"),
           "Y = iterate(t, U = A) {;next U = iterate(s, V = U) { next V = sin(V + X[s] * X[t]) };}",
           ("Z = iterate(t, U = exp(A)) { next U = sin(U) * A };"
            "Y = iterate(t, U = Z * 2) { next U = cos(U * Z) }"),
           "Y, C = iterate(t, U = A, c = 0.1) { next U = sin(U * c), c = c + 0.1 }",
           "Y = iterate(t, U = W) { next U = attention(U, U, W, causal = true) }",
           // The root of 0 has no slope, but nothing asks for it.
           "Y, E = iterate(t, U = A, e = 0.0) { next U = sin(U), e = e() + sqrt(U(0) - U(0)) }",
           "Steps = iterate(t, n = 0) {;next n = n() + 1;until A(0) * n() > 1;};Y = A * Steps",
       }) {
    EXPECT_EQ(gradient_fault(program_from(kPrelude + text + ";output Y")), "") << text;
  }
  EXPECT_EQ(gradient_fault(parse(kLstm)), "");
  EXPECT_EQ(gradient_fault(parse(kInPlace)), "");
}

TEST(LoopGradients, PassThroughALoopOfNoSteps) {
  const Program program = program_from(
      kPrelude +
      "Y = iterate(t, U = A) { next U = U * where(t > 0, X(t - 1, 0), W(7, 0)) };output Y");
  EXPECT_EQ(gradient_fault(program, {{"T", 0}}), "");
}

TEST(LoopGradients, CanBeDifferentiatedAgain) {
  const Program program =
      program_from(kPrelude + "Y = iterate(t, U = A) { next U = sin(U * X[t]) };output Y");
  EXPECT_EQ(gradient_fault(grad(program)), "");
  EXPECT_EQ(gradient_fault(grad(parse(kInPlace))), "");
}

TEST(LoopGradients, TakeTimeInProportionToTheSteps) {
  const std::string narrow = replaced(
      replaced(kLstm, "zero(s, b, j) = 0", "zero(s, b, j) = cast(f16, 0)"), "X: f64", "X: f16");
  for (const std::string& text : {kLstm, narrow, kInPlace}) {
    const Program derivative = grad(parse(text));
    EXPECT_LT(work_of(derivative, {{"T", 96}}), work_of(derivative, {{"T", 24}}) * 41 / 10)
        << derivative;
  }
}

TEST(LoopGradients, SaveOnlyTheStatesThatTheyRead) {
  const auto saved = [](const std::string& text) {
    std::vector<std::string> names;
    const Program forward = forward_and_backward(parse(text)).forward;
    for (const Parameter& output : forward.outputs()) names.push_back(output.name);
    return names;
  };
  EXPECT_THAT(saved(kLstm), ::testing::ElementsAre("Y", "h_steps_saved", "c_steps_saved"));
  EXPECT_THAT(saved("size N, T\ninput A: f32[N]\nindex t < T\n"
                    "Y = iterate(t, U = A) { next U = U + 0.5 * pad(U, 1)[2:] }\noutput Y"),
              ::testing::ElementsAre("Y"));
}

TEST(LoopGradients, AreTensorsBesideTheLoss) {
  const Size n("N", 3);
  const Index t("t", 5);
  const Tensor a = input("A", f64, {n});
  const Tensor scale = full({n}, 0.1);
  const Tensor loss =
      sum(iterate(t, full({n}, 0.3), [&](const Tensor& u) { return sin(u * a) + scale; }));
  const Program beside({a}, {grad(loss, {a})[0], loss});
  EXPECT_EQ(parse(to_string(beside)), beside);
  const Arrays inputs = some_inputs(beside);
  const Array one = array_of(f64, {}, Numbers{1});
  EXPECT_EQ(numbers_in(interpret(beside, {inputs[0]})[0]),
            numbers_in(interpret(grad(Program({a}, {loss})), {inputs[0], one})[0]));
}

TEST(LoopGradients, AreRefusedThroughUntil) {
  const Program program =
      program_from(kPrelude + "Y = iterate(t, U = A) {;next U = U / 2;until U(0) < 1;};output Y");
  EXPECT_THAT(thrown(ErrorCode::program, [&] { grad(program); }),
              HasSubstr(":4:5: grad: there is no gradient through a loop with until"));
}

}  // namespace
}  // namespace kiln::testing
