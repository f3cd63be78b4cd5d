#include "jit/self_test/cases.h"

#include <fmt/core.h>

namespace kiln::jit {
namespace {

// Sums of small integers are exact in any order, so the products must agree bit for bit. Between
// them, they have each operand with its terms along and across its rows.
constexpr const char* kProduct = R"(size M = {}, N = 200, K = 328
input A: bf16[M, K]
input B: bf16[K, N]
input bias: bf16[N]
index i < M, j < N, k < K
C(i, j) = sum(k, A(i, k) * B(k, j))
Y(i, j) = cast(f16, max(C(i, j) + bias(j), -256))
output Y
)";

constexpr const char* kTransposedProduct = R"(size M = {}, N = 72, K = 200
input A: f16[K, M]
input B: f16[N, K]
index i < M, j < N, k < K
C(i, j) = sum(k, A(k, i) * B(j, k))
output C
)";

// These sums round. A backward pass on mma.sync counts on the bits that a forward one got on wgmma.
constexpr const char* kRoundedProduct = R"(size N = 128
input A: bf16[N, N]
input B: bf16[N, N]
index i < N, j < N, k < N
L(i, k) = cast(bf16, (A(i, k) + 0.3) * (1 << (i + 5 * k) % 17))
R(j, k) = cast(bf16, (B(j, k) + 0.7) / (1 << (3 * j + k) % 13))
C(i, j) = reproducible_sum(k, L(i, k) * R(j, k))
output C
)";

// As in the library's attention, a mask rules out a row that is not finite.
constexpr const char* kGuardedProduct = R"(size M = 136, K = 200
input A: bf16[M, K]
input B: bf16[K, 64]
index i < M, j < 64, k < K
L(i, k) = where(k <= i, A(i, k), 0)
R(k, j) = cast(bf16, where(k == 150, nan, B(k, j)))
C(i, j) = sum(k, where(k <= i, L(i, k) * R(k, j), 0))
output C
)";

constexpr const char* kAttention = R"(size H = {}, T = 264, D = 64
input Q: bf16[H, T, D]
input K: bf16[H, T, D]
input V: bf16[H, T, D]
index h < H, i < T, j < T, d < D, e < D
S(h, i, j) = where(j <= i, sum(d, Q(h, i, d) * K(h, j, d)) / 32, -inf)
top(h, i) = max_over(j, S(h, i, j))
E(h, i, j) = exp(S(h, i, j) - top(h, i))
total(h, i) = sum(j, E(h, i, j))
P(h, i, j) = cast(bf16, E(h, i, j) / total(h, i))
O(h, i, e) = sum(j, P(h, i, j) * V(h, j, e))
output O
)";

// Each kernel rounds a probability by up to 2^-8 of itself, and a value is at most 4. As much
// again is left for the exponentials and the sums.
constexpr double kAttentionTolerance = 2 * 2 * 4 * 0x1p-8;

}  // namespace

std::vector<SelfTestCase> self_test_cases(int pairs) {
  return {
      {"a bf16 product", fmt::format(fmt::runtime(kProduct), (256 * pairs) + 8),
       "C.block(i, 128).block(j, 256).tile(k, 64)"},
      {"a transposed f16 product", fmt::format(fmt::runtime(kTransposedProduct), (128 * pairs) + 8),
       "C.block(i, 64).block(j, 64).tile(k, 64).unroll(k, 3)"},
      {"a product that rounds", kRoundedProduct, "L.in_memory()\nR.in_memory()\nC.tile(k, 64)"},
      {"a guarded product", kGuardedProduct, "L.in_memory()\nR.in_memory()\nC.tile(k, 64)"},
      {"causal attention", fmt::format(fmt::runtime(kAttention), pairs), "O.tile(j, 64)",
       kAttentionTolerance}};
}

}  // namespace kiln::jit
