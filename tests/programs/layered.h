// The texts of large programs that repeat a small layer.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace kiln::testing {

/// `layer` defines x{n} from x{m}, and x0 comes from `start`.
inline std::string repeated(std::string_view start, std::string_view layer, int count) {
  std::string text(start);
  for (int n = 1; n <= count; ++n)
    text += fmt::format(fmt::runtime(layer), fmt::arg("n", n), fmt::arg("m", n - 1));
  return text + fmt::format("output x{}\n", count);
}

inline constexpr std::string_view kRows =
    "size T = 5\ninput x0: f32[T, 16]\nindex t < T, u < T, d < 16, e < 16, h < 32\n";

inline constexpr std::string_view kFeedForward = R"(input const U{n}: f32[16, 32]
input const D{n}: f32[32, 16]
H{n}(t, h) = max(sum(d, x{m}(t, d) * U{n}(d, h)) / 64, 0)
x{n}(t, d) = x{m}(t, d) + sum(h, H{n}(t, h) * D{n}(h, d)) / 64
)";

/// It needs a `mask(t, u)`.
inline constexpr std::string_view kTransformer = R"(input const Wq{n}: f32[16, 16]
input const Wv{n}: f32[16, 16]
input const U{n}: f32[16, 32]
input const D{n}: f32[32, 16]
Q{n}(t, e) = sum(d, x{m}(t, d) * Wq{n}(d, e))
V{n}(t, e) = sum(d, x{m}(t, d) * Wv{n}(d, e))
S{n}(t, u) = where(mask(t, u), sum(e, Q{n}(t, e) * x{m}(u, e)) / 256, -inf)
top{n}(t) = max_over(u, S{n}(t, u))
E{n}(t, u) = exp(S{n}(t, u) - top{n}(t))
total{n}(t) = sum(u, E{n}(t, u))
y{n}(t, d) = x{m}(t, d) + sum(u, E{n}(t, u) * V{n}(u, d)) / total{n}(t) / 64
H{n}(t, h) = max(sum(d, y{n}(t, d) * U{n}(d, h)) / 64, 0)
x{n}(t, d) = y{n}(t, d) + sum(h, H{n}(t, h) * D{n}(h, d)) / 64
)";

inline std::string feed_forward(int layers) { return repeated(kRows, kFeedForward, layers); }

inline std::string transformer(int layers) {
  return repeated(std::string(kRows) + "mask(t, u) = u <= t\n", kTransformer, layers);
}

}  // namespace kiln::testing
