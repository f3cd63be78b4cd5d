// A first kernel: the softmax of each row of a matrix.
#include <kiln/kiln.h>

#include <cmath>
#include <cstdio>
#include <vector>

int main() {
  using namespace kiln;

  // Say what to compute. An index carries its extent, and a reduction binds an index.
  const Size rows("rows"), columns("columns");
  const Tensor X = input("X", f32, {rows, columns});
  const Index i("i", rows), j("j", columns);

  Tensor top("top"), E("E"), total("total"), P("P");
  top(i) = max_over(j, X(i, j));
  E(i, j) = exp(X(i, j) - top(i));
  total(i) = sum(j, E(i, j));
  P(i, j) = E(i, j) / total(i);

  // The compiler fuses the four stages. No size is given, so this kernel serves every shape.
  const Kernel kernel = compile(Program({X}, {P}));

  // A Buffer is a view of your own memory.
  const std::vector<float> x = {1, 2, 3, 1000, 1000, 1000};
  std::vector<float> p(x.size());
  kernel({Buffer(x, {2, 3})}, {Buffer(p, {2, 3})});
  std::printf("%.4f %.4f %.4f\n%.4f %.4f %.4f\n", p[0], p[1], p[2], p[3], p[4], p[5]);

  // A mistake is a kiln::Error that names its cause.
  try {
    kernel({Buffer(x, {2, 3})}, {Buffer(p, {3, 2})});
    return 1;
  } catch (const Error& error) {
    std::printf("With the wrong shape: %s\n", error.what());
  }

  const double first = 1 / (1 + std::exp(1.0) + std::exp(2.0));
  return std::abs(p[0] - first) < 1e-6 && std::abs(p[5] - 1.0 / 3) < 1e-6 ? 0 : 1;
}
