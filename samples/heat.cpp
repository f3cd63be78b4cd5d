// Loops: heat spreads through a plate from its hot upper edge. The whole simulation is one kernel,
// first for a given number of steps, and then until the plate has stopped changing.
#include <kiln/kiln.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "common.h"

namespace {

constexpr int kSide = 128, kSteps = 200;

std::vector<double> plain_loops(std::span<const float> start, int steps) {
  std::vector<double> u(start.begin(), start.end()), v = u;
  for (; steps > 0; --steps, u.swap(v)) {
    for (int n = kSide; n < kSide * (kSide - 1); ++n) {
      if (n % kSide > 0 && n % kSide < kSide - 1)
        v[n] = 0.25 * (u[n - kSide] + u[n + kSide] + u[n - 1] + u[n + 1]);
    }
  }
  return u;
}

}  // namespace

int main() {
  using namespace kiln;

  const Size T("T");
  const Index i("i", kSide), j("j", kSide), t("t", T);
  const Tensor Start = input("Start", f32, {kSide, kSide});
  const auto step = [&](const Tensor& U) {
    const Expr inner = i > 0 && i < kSide - 1 && j > 0 && j < kSide - 1;
    Tensor V("V");
    V(i, j) = where(inner, 0.25 * (U(i - 1, j) + U(i + 1, j) + U(i, j - 1) + U(i, j + 1)), U(i, j));
    return V;
  };
  Array start(f32, {kSide, kSide}), result(f32, {kSide, kSide});
  std::fill_n(start.values<float>().begin(), kSide, 100.0F);

  // The body is given the plate at the start of a step, and returns it as it is at the end.
  const Tensor Later = iterate(t, Start, step);
  // Four steps at a time, so that a piece of the plate goes through all four while it is in the
  // cache. Kiln does that by itself for a plate that is too large for the caches.
  Schedule blocked;
  blocked[Later].block(t, 4);
  const Kernel simulate = compile(Program({Start}, {Later}), Device::cpu(), {.schedule = blocked});
  simulate({start}, {result}, {.sizes = {{T, kSteps}}});
  if (!samples::agrees(result, plain_loops(start.values<float>(), kSteps))) return 1;

  // A loop can carry several tensors, and `until` ends it after the step in which it is true.
  const std::vector<Tensor> steady =
      iterate(t, {Start, full({}, 0)}, [&](const std::vector<Tensor>& now) {
        const Tensor V = step(now[0]);
        until(max_over({i, j}, abs(V(i, j) - now[0](i, j))) < 0.01);
        return std::vector{V, now[1] + 1};
      });
  Array count(steady[1].type(), {});
  compile(Program({Start}, steady))({start}, {result, count}, {.sizes = {{T, 1'000'000}}});
  const int steps = Array::copy_of(count, i32).values<std::int32_t>()[0];
  std::printf("No point changes by 0.01 degrees in step %d.\n", steps);
  return samples::agrees(result, plain_loops(start.values<float>(), steps)) ? 0 : 1;
}
