// An attention variant that no library ships: a sliding window, capped scores and a bias for
// distance. It is written as in a textbook, with a score for each pair of tokens. The compiler
// streams it, so that the scores are never stored, and skips what lies outside the window.
#include <kiln/kiln.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "common.h"

namespace {

constexpr int kHeads = 4, kDepth = 64, kWindow = 256;
constexpr double kCap = 30, kSlope = 0.01;

std::vector<double> plain_loops(std::span<const float> q, std::span<const float> k,
                                std::span<const float> v, std::size_t tokens) {
  std::vector<double> o(q.size());
  for (std::size_t row = 0; row < kHeads * tokens; ++row) {
    double total = 0;
    for (std::size_t back = 0; back < std::min<std::size_t>(row % tokens + 1, kWindow); ++back) {
      const std::size_t query = row * kDepth, key = (row - back) * kDepth;
      double dot = 0;
      for (int d = 0; d < kDepth; ++d) dot += q[query + d] * k[key + d] / std::sqrt(kDepth);
      const double weight =
          std::exp(kCap * std::tanh(dot / kCap) - kSlope * static_cast<double>(back));
      total += weight;
      for (int e = 0; e < kDepth; ++e) o[query + e] += weight * v[key + e];
    }
    for (int e = 0; e < kDepth; ++e) o[row * kDepth + e] /= total;
  }
  return o;
}

}  // namespace

int main() {
  using namespace kiln;

  // T is read at each call. 1024 is only the length to schedule for.
  const Size T("T", 1024);
  const Shape shape = {kHeads, T, kDepth};
  const Tensor Q = input("Q", f32, shape), K = input("K", f32, shape), V = input("V", f32, shape);
  const Index h("h", kHeads), i("i", T), j("j", T), d("d", kDepth);

  // An Expr is a formula with a name, and no tensor.
  const Expr dot = sum(d, Q(h, i, d) * K(h, j, d)) / std::sqrt(kDepth);
  const Expr is_seen = j <= i && j > i - kWindow;
  Tensor Score("Score");
  Score(h, i, j) = where(is_seen, kCap * tanh(dot / kCap) - kSlope * (i - j), -inf);

  // Formulas for elements and operations on whole tensors mix freely.
  const Kernel kernel = compile(Program({Q, K, V}, {matmul(softmax(Score), V)}));

  // The time grows with the length, not with its square, and the memory does not grow at all.
  for (const int tokens : {500, 1000, 2000, 4000}) {
    const Dims dims = {kHeads, tokens, kDepth};
    const Array q = samples::random_array(dims), k = samples::random_array(dims);
    const Array v = samples::random_array(dims);
    Array o(f32, dims);
    const double seconds = samples::seconds_for([&] { kernel({q, k, v}, {o}); });
    std::printf("%d tokens: %.2f ms, with %zu KiB of scratch memory. The scores would take %d.\n",
                tokens, seconds * 1e3, kernel.workspace_bytes({q, k, v}) / 1024,
                kHeads * tokens * tokens * 4 / 1024);
    const std::vector<double> expected =
        plain_loops(q.values<float>(), k.values<float>(), v.values<float>(), tokens);
    if (!samples::agrees(o, expected)) return 1;
  }
}
