// A matrix product, scheduled step by step in the manner of BLIS. The program never changes. Each
// step adds a few verbs to the schedule, and prints the speed that they bring. It ends as:
//
//   for blocks of 256 columns, in parallel
//     for blocks of 256 along k          copy the block of B into a packed buffer
//       for blocks of 96 rows
//         for tiles of 6 x 16, in registers
//           for k in the block
//             C(tile) += A(6 rows, k) * B(k, 16 columns)
#include <kiln/kiln.h>

#include <cstdio>
#include <vector>

#include "common.h"

int main() {
  using namespace kiln;

  // The tiles and blocks below need not divide these. The edges are masked.
  constexpr int M = 500, K = 1000, N = 1024;
  const Tensor A = input("A", f32, {M, K}), B = input("B", f32, {K, N});
  const Index i("i", M), j("j", N), k("k", K);
  Tensor C("C");
  C(i, j) = sum(k, A(i, k) * B(k, j));
  const Program product({A, B}, {C});

  const Array a = samples::random_array({M, K}), b = samples::random_array({K, N});
  const std::vector<double> expected = samples::plain_product(a, b);
  bool right = true;
  const auto measure = [&](const char* step, const Schedule& schedule) {
    const Kernel kernel = compile(product, Device::cpu(), {.schedule = schedule});
    Array c(f32, {M, N});
    const double seconds = samples::seconds_for([&] { kernel({a, b}, {c}); });
    const bool agrees = samples::relative_error(c, expected) < samples::kTolerance;
    std::printf("%-22s %7.1f GFLOP/s%s\n", step, 2e-9 * M * N * K / seconds,
                agrees ? "" : " Wrong");
    right = right && agrees;
  };

  // The compiler fills in whatever a schedule leaves open. To get three plain loops, say it all.
  Schedule s;
  s[C].block(i, whole).block(j, whole).block(k, whole).serial().scalar();
  s[C].tile(i, 1).tile(j, 1).unroll(k, 1).read_in_place(A).read_in_place(B);
  measure("Plain loops", s);

  // Neighbours along j are neighbours in B and C, so they can share a vector. A verb that is said
  // again replaces what it said.
  s[C].vectorize(j).tile(j, 8);
  measure("Vectors", s);

  // One accumulator waits for its own last addition. 6 x 16 of them keep the units busy, and each
  // value that is loaded serves several. This tile fills AVX2's registers.
  s[C].tile(i, 6).tile(j, 16).unroll(k, 4);
  measure("A tile in registers", s);

  // All of B went by for each 6 rows. Now one block of it, small enough for the cache, serves all.
  s[C].block(j, 256).block(k, 256).block(i, 96).order(j, k, i);
  measure("Blocks for the caches", s);

  // That may gain nothing yet. The block's rows are 4 KiB apart, so they compete for the same few
  // places in the cache. A copy has them side by side, in the order in which the tile takes them.
  s[C].stage(B, {.at = k});
  measure("A packed copy of B", s);

  s[C].parallel(j);
  measure("Threads", s);

  measure("The compiler's default", Schedule());

  std::printf("\n%s", explain(product, Device::cpu(), {.schedule = s}).loops().c_str());
  return right ? 0 : 1;
}
