#include "bench/epilogue.h"

#include <cmath>
#include <cstddef>

namespace bench {

void add_bias_and_gelu(float* y, const float* bias, int rows, int columns, int threads) {
  // (1 + tanh(u)) / 2 is 1 / (1 + exp(-2 u)), which is the cheaper.
  constexpr float kScale = -2 * 0.7978845608F;
#pragma omp parallel for num_threads(threads)
  for (int i = 0; i < rows; ++i) {
    float* row = y + std::ptrdiff_t{i} * columns;
#pragma omp simd
    for (int j = 0; j < columns; ++j) {
      const float h = row[j] + bias[j];
      const float exponent = kScale * h * (1 + 0.044715F * h * h);
      row[j] = h / (1 + std::exp(exponent < 80 ? exponent : 80));
    }
  }
}

}  // namespace bench
