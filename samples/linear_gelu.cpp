// Tunes the first half of a GPT-2 feed-forward block: a matrix product, a bias and GELU, as one
// kernel. Run it twice: the second time, the tuned kernel comes from the cache.
//
//   linear_gelu [SECONDS TO TUNE FOR]
#include <kiln/kiln.h>

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numbers>
#include <vector>

#include "common.h"

namespace {

constexpr int kTokens = 512, kWidth = 768, kHidden = 3072;

std::vector<double> plain_layer(const kiln::Array& x, const kiln::Array& w, const kiln::Array& b) {
  const std::span<const float> bias = b.values<float>();
  std::vector<double> y = samples::plain_product(x, w);
  for (std::size_t n = 0; n < y.size(); ++n) {
    const double h = y[n] + bias[n % kHidden];
    y[n] = h / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (h + 0.044715 * h * h * h)));
  }
  return y;
}

void print_speed(const char* label, double seconds) {
  std::printf("%-9s %7.2f ms %7.1f GFLOP/s\n", label, seconds * 1e3,
              2e-9 * kTokens * kWidth * kHidden / seconds);
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace kiln;

  const Size M("M"), K("K"), N("N");
  const Tensor X = input("X", f32, {M, K});
  const Tensor W = input("W", f32, {K, N});
  const Tensor bias = input("bias", f32, {N});
  const Index i("i", M), j("j", N), k("k", K);
  Tensor H("H"), Y("Y");
  H(i, j) = sum(k, X(i, k) * W(k, j)) + bias(j);
  Y(i, j) = gelu_tanh(H(i, j));
  const Program layer({X, W, bias}, {Y});

  // tune() leaves its winner in the cache, and returns at once if one is there.
  const Sizes sizes = {{M, kTokens}, {K, kWidth}, {N, kHidden}};
  const std::chrono::duration<double> budget(argc > 1 ? std::atof(argv[1]) : 5);
  std::printf("Y = gelu(X W + bias), with X %d x %d and W %d x %d. Tuning for up to %g s.\n",
              kTokens, kWidth, kWidth, kHidden, budget.count());
  std::fflush(stdout);
  const TuneResult best = tune(layer, Device::cpu(), {.sizes = sizes, .budget = budget});

  // compile() finds the winner's machine code there, in this process or in any later one.
  const Kernel kernel = compile(layer, Device::cpu(), {.sizes = sizes});
  if (best.from_cache && kernel.from_cache()) {
    std::printf(
        "The kernel came from the cache: nothing was tuned or compiled. It won earlier, among ");
  } else {
    std::printf("The fastest of ");
  }
  std::printf("%d schedules:\n\n%s\n", best.trials, to_string(kernel.schedule()).c_str());
  print_speed("Untuned:", best.default_seconds);
  print_speed("Tuned:", best.best_seconds);

  const Array x = samples::random_array({kTokens, kWidth});
  const Array w = samples::random_array({kWidth, kHidden}, 0.05F);
  const Array b = samples::random_array({kHidden});
  Array y(f32, {kTokens, kHidden});
  kernel({x, w, b}, {y});
  return samples::agrees(y, plain_layer(x, w, b)) ? 0 : 1;
} catch (const kiln::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
