// Programs for the main property, on either device, of which much depends only on constant inputs.
#pragma once

#include <sstream>

#include "tests/programs/random_gradients.h"
#include "tests/programs/random_program.h"

namespace kiln::testing {

/// random_program(), with most of its inputs constant.
inline RandomProgram mostly_constant(std::uint64_t seed) {
  RandomProgram program = random_program(seed);
  std::mt19937_64 random(~seed);
  std::istringstream lines(program.text);
  std::string text;
  for (std::string line; std::getline(lines, line); text += line + '\n') {
    constexpr std::string_view kInput = "input ";
    if (!line.starts_with(kInput) || line.starts_with("input const ")) continue;
    const std::string name = line.substr(kInput.size(), line.find(':') - kInput.size());
    const bool is_overwritten = program.text.find(" in " + name + '\n') != std::string::npos;
    if (!is_overwritten && random() % 4 != 0) line.insert(kInput.size(), "const ");
  }
  program.text = std::move(text);
  return program;
}

/// A product whose weights are computed, viewed, picked or tied, with a constant epilogue.
inline RandomProgram product_of_weights(std::uint64_t seed, DType type) {
  RouteWriter writer(seed);
  std::string text = fmt::format("size M = {}", writer.one_of({0, 1, 1, 5, 19, 40}));
  text += fmt::format(", K = {}", writer.one_of({2, 13, 32, 70}));
  text += fmt::format(", N = {}", writer.one_of({3, 16, 33, 48, 100}));
  text += fmt::format(", R = {}, L = 2\n", writer.one_of({0, 2, 12}));
  text += fmt::format(
      "input X: {0}[M, K], pick: i32[M], layer: i32[], Z: f32[L]\n"
      "input const W: {0}[K, N], const T: {0}[N, K], const A: f32[K, R], const B: f32[R, N]\n"
      "input const E: {0}[3, K, N], const F: {0}[3, N, K], const Q: i8[K, N], const S: f32[N]\n"
      "input const Flat: {0}[K * N]\n"
      "index i < M, j < N, k < K, r < R, n < N, c < K\n",
      to_string(type));
  text += fmt::format(
      "V(i, k, j) = {}\n",
      writer.one_of({"W(k, j)", "T(j, k)", "W(k, j) + sum(r, A(k, r) * B(r, j))",
                     "cast(f16, T(j, k) - 2 * sum(r, A(k, r) * B(r, j)))", "W(k, j) * S(j)",
                     "T(j, k) / max_over(c, abs(T(j, c)) + 1)", "Q(k, j) * S(j)", "Flat(j * K + k)",
                     "E(pick(i), k, j)", "F(pick(i / 8), j, k)", "E(pick(i / 16), k, j) * S(j)",
                     "E(layer(), k, j)", "F(L - 1, j, k)", "cos(0.5 * j * k)"}));
  text += "P(i, j) = sum(k, X(i, k) * V(i, k, j))\n";
  text += fmt::format(
      "Y(i, j) = P(i, j){}\n",
      writer.one_of({"", "", " / sqrt(abs(S(j)) + 1)", " + sum(n, S(n)) * sin(1.0 * j)",
                     " - cumsum(j, S(j))", " + T(pick(i), j % K)", " + W(j % K, pick(i))"}));
  return with_fractions(parse(text + "output Y\n"), seed);
}

}  // namespace kiln::testing
