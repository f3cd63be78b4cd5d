// Gradients of the operation library, and gradients as tensors.

#include <gmock/gmock.h>

#include "tests/common/thrown.h"
#include "tests/gradient/check.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

void expect_right(const std::vector<Tensor>& inputs, const std::vector<Tensor>& results) {
  for (const Tensor& result : results) {
    const Program program(inputs, {result});
    EXPECT_EQ(gradient_fault(program), "") << to_string(program);
  }
}

// A scatter would keep the compiler from fusing, and from using threads.
void expect_right_without_scatter(const std::vector<Tensor>& inputs,
                                  const std::vector<Tensor>& results) {
  expect_right(inputs, results);
  for (const Tensor& result : results) {
    EXPECT_THAT(to_string(grad(Program(inputs, {result}))), Not(HasSubstr("scatter")));
  }
}

TEST(LibraryGradient, ProductsAndReductions) {
  const Size M("M", 3), K("K", 4), N("N", 5);
  const Tensor a = input("a", f64, {2, M, K}), b = input("b", f64, {1, K, N});
  const Tensor v = input("v", f64, {K});
  expect_right_without_scatter(
      {a, b, v},
      {matmul(a, b), matmul(a, v), matmul(v, b), einsum("bik,k,bjk->ij", {a, v, a}), a * v + v,
       sum(a * a), prod(a, {.axis = 1}), mean(a, {.axis = {0, 2}, .keepdims = true}) * a,
       amax(a, {.axis = -1}), amin(a), var(a, {.axis = 1, .ddof = 1}), cumsum(a, {.axis = 1})});
}

TEST(LibraryGradient, Rearranging) {
  const Size M("M", 5), N("N", 4);
  const Tensor x = input("x", f64, {M, N, 2}), y = input("y", f64, {3, N, 2});
  const auto padded = [&](PadMode mode) {
    return pad(x, {{2, 1}, {0, 3}, {0, 0}}, {.mode = mode});
  };
  expect_right_without_scatter(
      {x, y},
      {reshape(x, {2 * N, M}), reshape(x, {-1}), transpose(x, {2, 0, 1}),
       broadcast_to(x, {3, M, N, 2}), slice(x, {{1, -1}, {.step = 2}}), slice(x, {{.step = -2}}),
       concat({x, y, x}), padded(PadMode::constant), padded(PadMode::edge)});
  const Tensor positions = input("positions", i32, {2, 3});
  expect_right({x, positions},
               {take(x, positions, {.axis = 1}), padded(PadMode::reflect), padded(PadMode::wrap)});
}

TEST(LibraryGradient, NormsAndAttention) {
  const Size T("T", 4), S("S", 5), D("D", 6);
  const Tensor q = input("q", f64, {2, T, D}), k = input("k", f64, {2, S, D});
  const Tensor v = input("v", f64, {2, S, 3}), w = input("w", f64, {D});
  const Tensor mask = input("mask", f64, {T, S});
  expect_right({q, k, v, w, mask},
               {softmax(q), softmax(q, {.axis = 1}), log(softmax(q)),
                layer_norm(q, {.weight = w, .bias = w}), layer_norm(q, {.axis = {1, 2}}),
                rms_norm(q, {.weight = w}), attention(q, k, v),
                attention(q, k, v, {.causal = true}), attention(q, k, v, {.mask = mask}),
                attention(q, q, q, {.causal = true}), rotary_embedding(q),
                rotary_embedding(q, {.interleaved = true}), dequantize(quantize(i8, q, 0.1), w)});
}

TEST(LibraryGradient, PaddingNeverWinsAWindow) {
  // Of a square image that is all `value`, with seeds of 1.
  const auto slopes = [](const Program& program, std::int64_t side, double value) {
    const DType type = program.inputs()[0].type;
    const Dims shape = program.inputs()[0].rank == 4 ? Dims(1, side, side, 1) : Dims(side, side);
    const Array image = array_of(type, shape, [&](std::int64_t) { return value; });
    const Array seeds = array_of(type, shape, [](std::int64_t) { return 1; });
    const Program backward = grad(program);
    return numbers_in(call(kernel_for(backward), backward, {image, seeds})[0]);
  };
  for (const DType type : {f32, f16}) {
    const Tensor x = input("x", type, {1, Size("N"), Size("N"), 1});
    const Program pool({x}, {max_pool2d(x, 3, {.stride = 1, .padding = 1})});
    EXPECT_THAT(slopes(pool, 1, -inf), ElementsAre(1));
    EXPECT_THAT(slopes(pool, 3, -inf), ElementsAre(4, 2, 0, 2, 1, 0, 0, 0, 0));
  }
  const Program least = program_from(
      "size N; input x: f32[N, N]; index i < N, j < N, r < 3;"
      "y(i, j) = min_over(r, where(j + r >= 1 && j + r <= N, x(i, j + r - 1), inf)); output y");
  EXPECT_THAT(slopes(least, 2, inf), ElementsAre(2, 0, 2, 0));
}

TEST(LibraryGradient, ConvolutionsAndPooling) {
  const Size H("H", 6), W("W", 5);
  const Tensor x = input("x", f64, {1, H, W, 4}), full = input("full", f64, {3, 2, 4, 2});
  const Tensor half = input("half", f64, {2, 2, 2, 4}), one = input("one", f64, {3, 3, 1, 4});
  expect_right_without_scatter(
      {x, full, half, one},
      {conv2d(x, full), conv2d(x, full, {.stride = 2, .padding = 1}),
       conv2d(x, full, {.stride = {1, 3}, .dilation = 2}), conv2d(x, half, {.groups = 2}),
       conv2d(x, one, {.padding = 1, .groups = 4}), max_pool2d(x, 2),
       max_pool2d(x, 3, {.stride = 2, .padding = 1}),
       avg_pool2d(x, 3, {.stride = 1, .padding = 1})});
}

TEST(TensorGradient, JoinsTheProgramOfItsLoss) {
  const Tensor w = input("w", f64, {2}), x = input("x", f64, {2}), idle = input("idle", f64, {1});
  const Tensor product = (w * x).named("product");
  const Tensor loss = sum(product * product);
  const std::vector<Tensor> slopes = grad(loss, {idle, w});
  const Tensor curvature = grad(slopes[1], {w})[0];
  const Program step({w, x, idle}, {loss, w - 0.5 * slopes[1], slopes[0], curvature});

  const Arrays results =
      interpret(step, {array_of(f64, {2}, {1, 2}), array_of(f64, {2}, {3, 4}), Array(f64, {1})});
  EXPECT_THAT(numbers_in(results[0]), ElementsAre(73));
  EXPECT_THAT(numbers_in(results[1]), ElementsAre(-8, -30));
  EXPECT_THAT(numbers_in(results[2]), ElementsAre(0));
  EXPECT_THAT(numbers_in(results[3]), ElementsAre(18, 32));
  EXPECT_THAT(to_string(step), Not(HasSubstr("\nproduct_2(")));
  EXPECT_EQ(parse(to_string(step)), step);
}

TEST(TensorGradient, ErrorsNameTheLine) {
  const Tensor x = input("x", f32, {2}), n = input("n", i32, {2});
  const Tensor y = (x * n).named("y");
  const auto error = [](const Tensor& loss, const std::vector<Tensor>& inputs) {
    return thrown(ErrorCode::program, [&] { grad(loss, inputs); });
  };
  EXPECT_THAT(error(y, {n}), HasSubstr("library_test.cpp:"));
  EXPECT_THAT(error(y, {n}), HasSubstr("grad: n is i32, and only floats have gradients"));
  EXPECT_THAT(error(argmax(x), {x}), HasSubstr("is i64, and only floats have gradients"));
  EXPECT_THAT(error(sum(y), {y}), HasSubstr("grad: y was not made by input()"));
  EXPECT_THAT(error(y, {x, x}), HasSubstr("grad: x is listed twice"));
  EXPECT_THAT(error(Tensor("later"), {x}), HasSubstr("later is used before it is defined"));
  EXPECT_TRUE(grad(y, {}).empty());
}

}  // namespace
}  // namespace kiln::testing
