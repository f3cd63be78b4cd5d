// Training a small network on XOR. One kernel computes the loss, its gradients and the next
// weights, which it writes over the old ones.
#include <kiln/kiln.h>

#include <cmath>
#include <cstdio>
#include <vector>

#include "common.h"

int main() {
  using namespace kiln;

  constexpr int kHidden = 8;
  constexpr double kRate = 0.5;
  const Size N("N", 4);
  const Tensor X = input("X", f32, {N, 2}), wanted = input("wanted", f32, {N});
  const Tensor W = input("W", f32, {2, kHidden}), b = input("b", f32, {kHidden});
  const Tensor v = input("v", f32, {kHidden});

  const Tensor answer = sigmoid(matmul(tanh(matmul(X, W) + b), v));
  const Tensor loss = -mean(where(wanted > 0.5, log(answer), log(1 - answer)));

  // Gradients are tensors like any other, so the update fuses with them.
  const std::vector<Tensor> slopes = grad(loss, {W, b, v});
  const Tensor next_W = W - kRate * slopes[0];
  const Tensor next_b = b - kRate * slopes[1];
  const Tensor next_v = v - kRate * slopes[2];
  const Kernel train = compile(Program({X, wanted, W, b, v}, {loss, next_W, next_b, next_v},
                                       {.in_place = {{next_W, W}, {next_b, b}, {next_v, v}}}));

  const std::vector<float> pairs = {0, 0, 0, 1, 1, 0, 1, 1}, truths = {0, 1, 1, 0};
  const Buffer examples(pairs, {4, 2});
  Array w_now = samples::random_array({2, kHidden}), b_now(f32, {kHidden});
  Array v_now = samples::random_array({kHidden});
  for (int step = 0; step <= 1000; ++step) {
    float loss_now = 0;
    train({examples, truths, w_now, b_now, v_now}, {Buffer(&loss_now, {}), w_now, b_now, v_now});
    if (step % 200 == 0) std::printf("Step %4d: the loss is %.4f\n", step, loss_now);
  }

  // The same tensors make a second program, which has no gradients in it.
  std::vector<float> answers(4);
  compile(Program({X, W, b, v}, {answer}))({examples, w_now, b_now, v_now}, {answers});
  bool right = true;
  for (std::size_t n = 0; n < answers.size(); ++n) {
    std::printf("%g xor %g is %.3f\n", pairs[2 * n], pairs[2 * n + 1], answers[n]);
    right = right && std::abs(answers[n] - truths[n]) < 0.05;
  }
  return right ? 0 : 1;
}
