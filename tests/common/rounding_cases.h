// Programs whose answers a fused product, a reciprocal or a second way to compute a value would
// change. Every device must give these numbers.
#pragma once

#include <kiln/buffer.h>

#include <string>
#include <vector>

namespace kiln::testing {

struct RoundingCase {
  /// The lines after `input x: TYPE[N]` and `index i < N, j < N`, which define `y`.
  std::string definitions;
  std::vector<double> x;
  /// Every element of y, or one number for all of them.
  std::vector<double> y;
  double tolerance = 0;
  DType type = f32;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] Array input() const;
  /// Empty if `result` is right.
  [[nodiscard]] std::string mismatch(const Buffer& result) const;
};

std::vector<RoundingCase> rounding_cases();

}  // namespace kiln::testing
