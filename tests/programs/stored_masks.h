// Attention over the first places of a cache, with its mask as a tensor of its own.
#pragma once

#include <string>
#include <vector>

namespace kiln::testing {

/// One program for each way to spell the mask. Query `r` sees the keys up to `at() + r`.
inline std::vector<std::string> attention_with_stored_masks() {
  const std::string before =
      "size S = 2048\ninput q: f32[2, 3, 16], K: f32[2, S, 16], V: f32[2, S, 16], at: i64[]\n"
      "index h < 2, r < 3, j < S, d < 16, one < 1\nseen(r, j) = j <= at() + r\n"
      "P(h, r, j) = sum(d, q(h, r, d) * K(h, j, d))\n";
  const std::string after =
      "\ntop(h, r) = max_over(j, A(h, r, j))\nE(h, r, j) = exp(A(h, r, j) - top(h, r))\n"
      "O(h, r, d) = sum(j, E(h, r, j) * V(h, j, d)) / sum(j, E(h, r, j))\noutput O\n";
  const std::string chosen = "A(h, r, j) = where(m(r, j), P(h, r, j), -inf)";
  const std::string added = "A(h, r, j) = P(h, r, j) * 0.25 + m(r, j)";
  std::vector<std::string> programs = {
      "m(r, j) = seen(r, j)\n" + chosen,
      "n(j, one, r) = !seen(r, j)\nA(h, r, j) = where(n(j, 0, r), -inf, P(h, r, j))",
      "n(r, j) = cast(u8, seen(r, j))\nm(r, j) = n(r, j) == 1\n" + chosen,
      "n(r, j) = 1 - cast(f32, seen(r, j))\nm(r, j) = !cast(bool, n(r, j))\n" + chosen,
      "key(j) = j\nquery(r) = at() + r\nm(r, j) = key(j) <= query(r)\n" + chosen,
      "m(r, j) = where(seen(r, j), 0, -inf)\n" + added,
      "none(r, j) = -inf\nm(r, j) = where(j > at() + r, none(r, j), 0)\n" + added,
      "n(r, j) = where(seen(r, j), 0, -inf)\nm(r, j) = n(r, j) + 0.125 * (r - j % 4)\n" + added,
      "m(r, j) = where(seen(r, j), 0, inf)\nA(h, r, j) = P(h, r, j) - m(r, j)",
  };
  for (std::string& program : programs) program.insert(0, before).append(after);
  return programs;
}

}  // namespace kiln::testing
