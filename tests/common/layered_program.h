// A program that is large enough to be cut into parts, and quick to compile.
#pragma once

#include <fmt/core.h>

#include <string>

namespace kiln::testing {

/// Residual blocks on rows that are looked up in a table. Half of the blocks are 48 wide inside,
/// and half are 96. Its inputs are `ids` and then the constants, and its size is T.
inline std::string layered_program(int blocks = 16) {
  std::string inputs = "size T = 24\ninput ids: i32[T]\ninput const Table: f32[50, 32]\n";
  std::string body = "index t < T, d < 32, e < 32, h0 < 48, h1 < 96\nX0(t, d) = Table(ids(t), d)\n";
  for (int n = 0; n < blocks; ++n) {
    const int kind = n % 2;
    inputs += fmt::format("input const U{0}: f32[32, {1}]\ninput const V{0}: f32[{1}, 32]\n", n,
                          48 << kind);
    body += fmt::format(
        "H{0}(t, h{2}) = max(sum(e, X{0}(t, e) * U{0}(e, h{2})), 0)\n"
        "X{1}(t, d) = X{0}(t, d) + sum(h{2}, H{0}(t, h{2}) * V{0}(h{2}, d))\n",
        n, n + 1, kind);
  }
  return fmt::format("{}{}output X{}\n", inputs, body, blocks);
}

}  // namespace kiln::testing
