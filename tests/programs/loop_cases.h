// Programs with loops, each of which takes another path through the compiler. They have sizes N and
// T, and suit any inputs.
#pragma once

#include <string_view>

namespace kiln::testing {

struct LoopCase {
  std::string_view name;
  std::string_view text;
  /// Statements that block its loops in time, or nothing.
  std::string_view blocked = {};
};

inline constexpr LoopCase kJacobi = {"jacobi", R"(size N = 19, T = 7
input A: f32[N, N]
index i < N, j < N, t < T
Final = iterate(t, U = A) {
  let inner = i > 0 && i < N - 1 && j > 0 && j < N - 1
  V(i, j) = where(inner, 0.25 * (U(i - 1, j) + U(i + 1, j) + U(i, j - 1) + U(i, j + 1)), U(i, j))
  next U = V
}
output Final
)",
                                     "Final.block(t, 3)"};

inline constexpr LoopCase kFloydWarshall = {"floyd_warshall", R"(size N = 19, T = 7
input G: i32[N, N]
index i < N, j < N, t < min(N, T)
Paths = iterate(t, P = G) {
  next P(i, j) = min(P(i, j), P(i, t) + P(t, j))
}
output Paths in G
)",
                                            "Paths.block(t, 2)"};

inline constexpr LoopCase kRecurrent = {"recurrent_layer", R"(size N = 19, T = 7
input X: f32[T, 3, N]
input const W: f32[N, N]
input const H0: f32[3, N]
index t < T, b < 3, i < N, k < N
Last, All = iterate(t, H = H0, Y = full({T, 3, N}, 0.0)) {
  H1(b, i) = tanh(sum(k, H(b, k) * W(k, i)) / 32 + X(t, b, i))
  next H = H1
  next Y = scatter(Y, {t, b, i}, H1(b, i))
}
output Last, All
)",
                                        "Last.block(t, 2)"};

inline constexpr LoopCase kMandelbrot = {"mandelbrot", R"(size N = 19, T = 7
input C: f32[N]
index i < N, j < N, t < 9 * T
X, Y, Count = iterate(t, x = full({N, N}, 0.0), y = full({N, N}, 0.0), n = full({N, N}, 0)) {
  alive(i, j) = x(i, j) * x(i, j) + y(i, j) * y(i, j) <= 4
  next x(i, j) = where(alive(i, j), x(i, j) * x(i, j) - y(i, j) * y(i, j) + C(j) / 2, x(i, j))
  next y(i, j) = where(alive(i, j), 2 * x(i, j) * y(i, j) + C(i) / 2, y(i, j))
  next n(i, j) = where(alive(i, j), t, n(i, j))
  until !any({i, j}, alive(i, j))
}
output Count, X
)",
                                         "Count.block(t, 20)"};

inline constexpr LoopCase kConverging = {"converging", R"(size N = 19, T = 7
input A: f64[N]
index i < N, t < 1000 * T
Final, Steps = iterate(t, U = A, n = 0) {
  V(i) = 0.4 * (U(max(i - 1, 0)) + U(min(i + 1, N - 1)))
  next U = V
  next n = n + 1
  until max_over(i, abs(V(i))) < 0.1
}
output Final, Steps
)"};

inline constexpr LoopCase kLoopCases[] = {
    kJacobi,
    kFloydWarshall,
    kRecurrent,
    kMandelbrot,
    kConverging,
    {"leapfrog", R"(size N = 19, T = 7
input A: f64[N], B: f64[N], Source: f64[T]
index i < N, t < T
Before, Now = iterate(t, P = A, U = B) {
  V(i) = where(i == 0, Source(t), U(max(i - 1, 0)) + U(min(i + 1, N - 1)) - P(i))
  next P = U
  next U = V
}
output Before in B, Now in A
)",
     "Now.block(t, 4)"},
    {"reads_its_start", R"(size N = 19, T = 7
input A: i32[N], W: i32[N]
index i < N, k < N, t < T
Final = iterate(t, U = A) {
  next U(i) = cast(i32, U((i + t) % N) + A(i) * W((t / 2) % N) + sum(k, where(k < t % 5, U(k), 0)))
}
output Final in A
)",
     "Final.block(t, 2)"},
    {"nested_in_place", R"(size N = 19, T = 7
input A: i64[N, N]
index j < N, s < min(N, 3), t < min(N, T)
Final = iterate(t, M = A) {
  Rows = iterate(s, R = M) {
    next R = scatter(R, {s, j}, R(s, j) + R(t, N - 1 - j))
  }
  next M = scatter(Rows, {j, t}, Rows(t, j) - t)
}
output Final
)"},
    {"nested_stencils", R"(size N = 19, T = 7
input A: f32[N]
index i < N, s < 3, t < T
Final = iterate(t, U = A) {
  Smooth = iterate(s, S = U) {
    next S(i) = 0.5 * (S(max(i - 1, 0)) + U(i)) + s * t
  }
  next U(i) = Smooth(N - 1 - i) - U(i)
}
output Final
)",
     "Smooth.block(s, 2)"},
    {"scalar_newton", R"(size N = 19, T = 7
input a: f64[], Unused: f64[N]
index t < 10 * T
Root, Steps = iterate(t, x = a, n = 0) {
  let better = 0.5 * (abs(x()) + 1e-9 + (a() * a() + 2) / (abs(x()) + 1e-9))
  next x = better
  next n = n + 1
  until abs(better - x()) < 1e-6
}
output Root, Steps
)",
     "Root.block(t, 3)"},
    {"narrow_state", R"(size N = 19, T = 7
input A: u8[N], X: f16[T, N], H: f16[N]
index i < N, t < T
Bytes, Halves = iterate(t, b = A, h = H) {
  next b(i) = cast(u8, b(i) * 3 + t)
  next h(i) = cast(f16, h(i) * 0.7 + X(t, i) + b(i) / 100.0)
}
output Bytes, Halves
)",
     "Bytes.block(t, 3)"},
};

}  // namespace kiln::testing
