// What a user of a BLAS library has to add to it.
#pragma once

namespace bench {

/// y = gelu_tanh(y + bias) in one pass, vectorised, with the rows shared among OpenMP's threads.
void add_bias_and_gelu(float* y, const float* bias, int rows, int columns, int threads);

}  // namespace bench
