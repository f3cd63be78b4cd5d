// What the samples check and time their kernels with: random data, plain loops in double, a clock.
#pragma once

#include <kiln/buffer.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <random>
#include <span>
#include <vector>

namespace samples {

/// Of relative_error().
inline constexpr double kTolerance = 1e-5;

/// Normally distributed.
inline kiln::Array random_array(const kiln::Dims& shape, float deviation = 1) {
  static std::mt19937 generator(1);
  std::normal_distribution<float> normal(0, deviation);
  kiln::Array array(kiln::f32, shape);
  for (float& value : array.values<float>()) value = normal(generator);
  return array;
}

inline std::vector<double> plain_product(const kiln::Array& left, const kiln::Array& right) {
  const std::size_t rows = left.shape()[0], depth = left.shape()[1], columns = right.shape()[1];
  const std::span<const float> a = left.values<float>(), b = right.values<float>();
  std::vector<double> c(rows * columns);
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t k = 0; k < depth; ++k) {
      const double factor = a[i * depth + k];
      for (std::size_t j = 0; j < columns; ++j) c[i * columns + j] += factor * b[k * columns + j];
    }
  }
  return c;
}

/// As a fraction of the expected norm.
inline double relative_error(const kiln::Array& result, const std::vector<double>& expected) {
  double difference = 0, norm = 0;
  for (std::size_t n = 0; const float value : result.values<float>()) {
    const double wanted = expected[n++];
    difference += (value - wanted) * (value - wanted);
    norm += wanted * wanted;
  }
  return std::sqrt(difference / norm);
}

/// Prints the verdict too.
inline bool agrees(const kiln::Array& result, const std::vector<double>& expected) {
  const double error = relative_error(result, expected);
  const bool right = error < kTolerance;
  std::printf("%s: the error against plain loops in double is %.1e of the norm.\n",
              right ? "Right" : "Wrong", error);
  return right;
}

/// The shortest of as many calls as fit in a fifth of a second.
template <typename Action>
double seconds_for(const Action& action) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point end = Clock::now() + std::chrono::milliseconds(200);
  Clock::duration shortest = Clock::duration::max();
  do {
    const Clock::time_point start = Clock::now();
    action();
    shortest = std::min(shortest, Clock::now() - start);
  } while (Clock::now() < end);
  return std::chrono::duration<double>(shortest).count();
}

}  // namespace samples
