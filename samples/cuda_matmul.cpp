// Tuning a matrix product's thread blocks on a GPU. Run it twice: the second time, nothing is
// searched and nothing is compiled.
//
//   cuda_matmul [SECONDS [SIDE [CONFIGURATIONS]]]
#include <kiln/kiln.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <set>
#include <sstream>
#include <string>

#include "common.h"

namespace {

using namespace kiln;

// Such as " block(i, 64) block(j, 64) block(k, 16)".
std::string blocks_of(const Schedule& schedule) {
  std::istringstream text(to_string(schedule));
  std::string blocks;
  for (std::string verb; std::getline(text, verb, '.');) {
    if (verb.starts_with("block(")) blocks += ' ' + verb.substr(0, verb.find(')') + 1);
  }
  return blocks;
}

bool tune_and_run(std::chrono::duration<double> budget, int side, std::size_t enough) {
  const Size M("M"), K("K"), N("N");
  const Tensor A = input("A", f32, {M, K}), B = input("B", f32, {K, N});
  const Index i("i", M), j("j", N), k("k", K);
  Tensor C("C");
  C(i, j) = sum(k, A(i, k) * B(k, j));
  const Program product({A, B}, {C});

  // On a GPU, a block of i and j is one thread block's share of C, and a block of k is what it
  // brings into shared memory at a time.
  Schedule schedule;
  schedule[C].block(i, one_of(64, 32, 128)).block(j, one_of(64, 32, 128)).block(k, one_of(16, 32));

  const Device gpu = Device::cuda();
  const Sizes sizes = {{M, side}, {K, side}, {N, side}};
  std::set<std::string> configurations;
  const auto progress = [&](const TuneProgress& trial) {
    const auto [blocks, is_new] = configurations.insert(blocks_of(trial.candidate));
    if (is_new) std::cout << "Trial " << trial.trials << ':' << *blocks << '\n';
    return configurations.size() < enough;
  };

  const TuneResult best = tune(
      product, gpu, {.sizes = sizes, .budget = budget, .schedule = schedule, .progress = progress});
  if (best.from_cache) {
    std::cout << "The winner came from the cache.\n";
  } else {
    std::cout << "The search went through " << configurations.size() << " block configurations.\n";
  }
  std::cout << best.schedule;

  const Kernel kernel = compile(product, gpu, {.sizes = sizes, .schedule = schedule});
  std::cout << (kernel.from_cache() ? "The kernel came from the cache.\n"
                                    : "The kernel was compiled.\n");

  const Array a = samples::random_array({side, side}), b = samples::random_array({side, side});
  const DeviceArray a_there = DeviceArray::copy_of(a, gpu), b_there = DeviceArray::copy_of(b, gpu);
  DeviceArray c_there(gpu, f32, {side, side});
  kernel({a_there, b_there}, {c_there});  // Only queued. The copy waits for it.
  Array c(f32, {side, side});
  copy(c_there, c);
  return samples::agrees(c, samples::plain_product(a, b));
}

}  // namespace

int main(int argc, char** argv) {
  const std::chrono::duration<double> budget(argc > 1 ? std::atof(argv[1]) : 30);
  const int side = argc > 2 ? std::atoi(argv[2]) : 1024;
  const std::size_t enough = argc > 3 ? std::atoi(argv[3]) : SIZE_MAX;
  try {
    return tune_and_run(budget, side, enough) ? 0 : 1;
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
