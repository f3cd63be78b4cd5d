// Fusion: a residual connection and a layer norm, first with every stage in memory, as a library of
// separate operations would have them, and then as the compiler arranges them by itself.
#include <kiln/kiln.h>

#include <cmath>
#include <cstdio>
#include <vector>

#include "common.h"

namespace {

constexpr int kRows = 4096, kColumns = 768;

std::vector<double> plain_loops(std::span<const float> x, std::span<const float> residual) {
  std::vector<double> y(x.size());
  for (std::size_t row = 0; row < y.size(); row += kColumns) {
    const std::span<double> values = std::span(y).subspan(row, kColumns);
    double mean = 0, variance = 0;
    for (std::size_t n = row; double& value : values) {
      value = x[n] + residual[n];
      mean += value / kColumns;
      ++n;
    }
    for (const double value : values) variance += (value - mean) * (value - mean) / kColumns;
    for (double& value : values) value = (value - mean) / std::sqrt(variance + 1e-5);
  }
  return y;
}

}  // namespace

int main() {
  using namespace kiln;

  // Whole tensors combine as in NumPy. Each line only defines a tensor, and computes nothing yet.
  const Tensor X = input("X", f32, {kRows, kColumns});
  const Tensor Residual = input("Residual", f32, {kRows, kColumns});
  const ReduceOptions of_a_row = {.axis = -1, .keepdims = true};
  const Tensor Sum = (X + Residual).named("Sum");
  const Tensor Centred = (Sum - mean(Sum, of_a_row)).named("Centred");
  const Tensor Square = (Centred * Centred).named("Square");
  const Tensor Y = (Centred * rsqrt(mean(Square, of_a_row) + 1e-5)).named("Y");
  const Program norm({X, Residual}, {Y});

  // A schedule says where a stage is computed. An empty one leaves that to the compiler.
  Schedule apart;
  for (const Tensor& stage : {Sum, Centred, Square}) apart[stage].in_memory();
  const Schedule fused;

  const Array x = samples::random_array({kRows, kColumns});
  const Array residual = samples::random_array({kRows, kColumns});
  const std::vector<double> expected = plain_loops(x.values<float>(), residual.values<float>());
  const auto run = [&](const char* label, const Schedule& schedule) {
    const Kernel kernel = compile(norm, Device::cpu(), {.schedule = schedule});
    Array y(f32, {kRows, kColumns});
    const double seconds = samples::seconds_for([&] { kernel({x, residual}, {y}); });
    std::printf("%s: %.2f ms, with %zu KiB of scratch memory\n", label, seconds * 1e3,
                kernel.workspace_bytes({x, residual}) / 1024);
    return samples::agrees(y, expected);
  };
  const bool right = run("Apart", apart) && run("Fused", fused);

  // Fused, a few rows go through all the stages while they are in the cache.
  std::printf("\n%s", explain(norm).loops().c_str());
  return right ? 0 : 1;
}
