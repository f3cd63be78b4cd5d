// A matrix product with a schedule written by hand, in the manner of BLIS:
//
//   for blocks of 256 columns, in parallel
//     for blocks of 256 along k          copy the block of B into a packed buffer
//       for blocks of 96 rows            copy the block of A
//         for tiles of 6 x 16, in registers
//           for k in the block
//             C(tile) += A(6 rows, k) * B(k, 16 columns)
#include <kiln/kiln.h>

#include <iostream>

#include "common.h"

int main() {
  using namespace kiln;

  const Size M("M"), K("K"), N("N");
  const Tensor A = input("A", f32, {M, K}), B = input("B", f32, {K, N});
  const Index i("i", M), j("j", N), k("k", K);
  Tensor C("C");
  C(i, j) = sum(k, A(i, k) * B(k, j));
  const Program product({A, B}, {C});

  // A schedule changes how fast a program runs, not what it computes. The compiler fills in what it
  // leaves open. Where it says one_of(), tune() would choose; compile() takes the first.
  Schedule schedule;
  schedule[C]
      .block(j, 256)
      .block(k, one_of(256, 128, 384))
      .block(i, 96)
      .order(j, k, i)
      .parallel(j)
      .stage(B, {.at = k})
      .stage(A, {.at = i})
      .tile(i, 6)
      .tile(j, 16)
      .vectorize(j);

  // No block divides these sizes. The edges are masked.
  const CompileOptions options = {.sizes = {{M, 500}, {K, 777}, {N, 1031}}, .schedule = schedule};
  const Explanation found = explain(product, Device::cpu(), options);
  std::cout << found << "\nLoops:\n" << found.loops() << '\n';

  const Array a = samples::random_array({500, 777}), b = samples::random_array({777, 1031});
  Array c(f32, {500, 1031});
  compile(product, Device::cpu(), options)({a, b}, {c});
  return samples::agrees(c, samples::plain_product(a, b)) ? 0 : 1;
}
