// Defines, tunes and calls a kernel. Prints "tuned" if it searched, or "reused" if the cache had
// it.
#include <kiln/kiln.h>

#include <cstdio>
#include <vector>

int main() try {
  using namespace kiln;
  constexpr int kSide = 48;

  const Size N("N");
  const Tensor A = input("A", f32, {N, N}), B = input("B", f32, {N, N});
  const Index i("i", N), j("j", N), k("k", N);
  Tensor C("C");
  C(i, j) = relu(sum(k, A(i, k) * B(k, j)));
  const Program program({A, B}, {C});

  const Sizes sizes = {{N, kSide}};
  const TuneResult best =
      tune(program, Device::cpu(), {.sizes = sizes, .budget = std::chrono::seconds(2)});
  const Kernel kernel = compile(program, Device::cpu(), {.sizes = sizes});

  const std::vector<float> a(std::size_t{kSide} * kSide, 2), b(a.size(), 3);
  std::vector<float> c(a.size());
  const Dims shape = {kSide, kSide};
  kernel({Buffer(a, shape), Buffer(b, shape)}, {Buffer(c, shape)});

  if (c != std::vector<float>(c.size(), 6 * kSide)) {
    std::puts("the answer is wrong");
  } else if (kernel.origin() != ScheduleOrigin::tuned || best.trials == 0) {
    std::puts("the kernel is not the tuner's");
  } else {
    std::puts(best.from_cache && kernel.from_cache() ? "reused" : "tuned");
  }
} catch (const kiln::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
