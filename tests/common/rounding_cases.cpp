#include "tests/common/rounding_cases.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace kiln::testing {
namespace {

// Numbers with all their digits in use.
std::vector<double> irregular(int count, double scale = 1) {
  std::vector<double> numbers(count);
  for (int n = 0; n < count; ++n) numbers[n] = scale * std::sin(n * n + 1);
  return numbers;
}

std::vector<double> counted(int count) {
  std::vector<double> numbers(count);
  for (int n = 0; n < count; ++n) numbers[n] = n;
  return numbers;
}

}  // namespace

std::string RoundingCase::text() const {
  std::string text = fmt::format("size N = {};input x: {}[N];index i < N, j < N;{};", x.size(),
                                 to_string(type), definitions);
  text.insert(std::min(text.find("output"), text.size()), "output y;");
  std::ranges::replace(text, ';', '\n');
  return text;
}

Array RoundingCase::input() const { return Array::copy_of(Buffer(x), type); }

std::string RoundingCase::mismatch(const Buffer& result) const {
  Array wide = Array::copy_of(result, f64);
  if (wide.element_count() < std::ssize(y)) return "too few results";
  for (std::size_t n = 0; const double found : wide.values<double>()) {
    const double right = y.at(y.size() == 1 ? 0 : n);
    if (found != right && !(std::abs(found - right) <= tolerance))
      return fmt::format("element {} is {}, not {}", n, found, right);
    ++n;
  }
  return {};
}

std::vector<RoundingCase> rounding_cases() {
  const std::string norm =
      "m() = sum(j, x(j)) / N;D(i) = x(i) - m();v() = sum(j, D(j) * D(j)) / N;"
      "y(i) = D(i) / sqrt(v() + 1e-12)";
  const std::string softmax = "s() = sum(j, exp(x(j)));y(i) = exp(x(i)) / s()";
  return {
      // Quotients.
      {softmax, {-90, -91, -92, -200}, {0.66524, 0.24473, 0.09003, 0}, 1e-5},
      {softmax, {-710, -711, -712, -2000}, {0.66524, 0.24473, 0.09003, 0}, 1e-5, f64},
      {"Q(i) = x(i) / 41;y(i, j) = floor(Q(i)) + floor(Q(j))", {41, 41}, {2}},
      {"Q(i) = x(i) / 49;y(i, j) = floor(Q(i)) + floor(Q(j))", {49, 49}, {2}, 0, f64},
      {"index k < 61;M(i) = sum(k, x(i) + 0 * k) / 61;y(i) = cast(u8, M(i));output M", counted(256),
       counted(256)},
      {norm, std::vector(7, 200.0), {0}},
      {"y(i, j) = x(j) / x(i)", std::vector(40, 3e-41), {1}},
      {"y(i, j) = x(j) / x(i)", std::vector(40, 3.1e38), {1}},
      {"y(i) = x(i) / 1.1754943508222875e-38 / 1.7014118346046923e38", {0.5, 3}, {0.25, 1.5}},
      // Products that meet a sum.
      {"S(i) = x(i) * x(i);y(i) = sqrt(S(i) - S(i))", irregular(70), {0}},
      {"S(i) = cast(f32, x(i) * x(i));y(i) = sqrt(S(i) - S(i))", {0.3}, {0}},
      {"y(i) = x(i) * 0.3 + x(i) * -0.3", irregular(70), {0}, 0, f64},
      {"s(i) = 0.3 * x(i);y() = min_over(i, sqrt(max_over(j, s(j)) - s(i)))", irregular(70), {0}},
      {"y(i) = exp(x(i)) + 1 - (max(exp(x(i)), 0) + 1)", irregular(70), {0}},
      {"y(i) = x(i) * x(i) + -1", {1 + 0x1p-12}, {0x1p-11}},
      {"y(i) = fma(x(i), x(i), -1)", {1 + 0x1p-12}, {0x1p-11 + 0x1p-24}},
      {"y(i) = fma(x(i), x(i), -1)", {1 + 0x1p-30}, {0x1p-29 + 0x1p-60}, 0, f64},
      // Rounded to f64 first, this would be a tie.
      {"y(i) = fma(x(0), x(1), x(2))",
       {1 + 0x1p-12, 1 + 0x1p-12, 0x1p-80},
       {1 + 0x1p-11 + 0x1p-23}},
      // One value, read in two ways.
      {"P(i, j) = pow(abs(x(i)), j % 5);y(i, j) = where(j == 3, P(i, j) - P(i, 3), 0)",
       irregular(70, 9),
       {0}},
      {"index k < N;let s = sum(k, x((i + k) % N) * x((j + 2 * k) % N));A(i, j) = s;B(j, i) = s;"
       "y(i, j) = A(i, j) - B(j, i)",
       irregular(70),
       {0}},
      {"let s = sum(j, x(j) * x(i + 1 + j / N));y(i) = where(i + 1 < N, s, 0) - where(i + 1 < N && "
       "x(i) < 9, s, 0)",
       irregular(200),
       {0}},
      {"index k < 4;let s = sum(k, x(4 * i + k) * x(4 * i + 3 - k / 2));"
       "y(i) = where(i < N / 4, s, 0) - where(i < N / 4 && x(i) < 9, s, 0)",
       irregular(200),
       {0}},
      {"index k < 4, n < N - 3;let s = sum(k, x(cast(i64, n * 1.0) + k) * x(k));A(n) = s;"
       "y(i) = where(i < N - 3, max_over(n, where(n == i, abs(A(n) - where(n > 0, s, A(n))), 0)), "
       "0)",
       irregular(70),
       {0}},
      {"index k < N;A(i, j) = reproducible_sum(k, x((i + k) % N) * x((j + 2 * k) % N));"
       "b() = reproducible_sum(k, x((5 + 2 * k) % N) * x((3 + k) % N));y() = A(3, 5) - b();output "
       "A",
       irregular(70),
       {0}},
  };
}

}  // namespace kiln::testing
