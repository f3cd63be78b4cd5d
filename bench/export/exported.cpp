// Times exported kernels, called from C, in turns with the JIT's kernels for the same schedules.
#include <fmt/core.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <random>
#include <sstream>

#include "bench/turns.h"

// The inputs, then the output.
extern "C" void call_linear_gelu(float* const* arrays, int threads);
extern "C" void call_tiny_add(float* const* arrays, int threads);

namespace {

using namespace kiln;

constexpr int kRounds = 21;

struct Contest {
  std::string name;
  void (*exported)(float* const* arrays, int threads);
  Sizes sizes;
  std::vector<Dims> shapes;
};

std::string time_text(const bench::Contender& contender) {
  const double seconds = bench::spread_of(contender.seconds).median;
  return seconds < 1e-4 ? fmt::format("{:.0f} ns", 1e9 * seconds)
                        : fmt::format("{:.2f} ms", 1e3 * seconds);
}

// With 0 threads, each side chooses its own count.
void run(const Contest& contest, int threads) {
  std::ostringstream text;
  text << std::ifstream(KILN_PROGRAMS "/" + contest.name + ".kiln").rdbuf();
  const Kernel kernel = compile(parse(text.str()), Device::cpu(),
                                {.sizes = contest.sizes, .cache = {.mode = CacheMode::off}});

  std::mt19937 random(1);
  std::vector<Array> arrays;
  std::vector<float*> pointers;
  for (const Dims& shape : contest.shapes) {
    const std::span<float> values = arrays.emplace_back(f32, shape).values<float>();
    for (float& value : values) value = std::uniform_real_distribution<float>(-1, 1)(random);
    pointers.push_back(values.data());
  }
  const std::vector<Buffer> inputs(arrays.begin(), arrays.end() - 1);
  const std::vector<Buffer> outputs(arrays.end() - 1, arrays.end());
  const CallOptions options = {.threads = threads};
  std::vector<bench::Contender> contenders = {
      {"JIT", [&] { kernel(inputs, outputs, options); }},
      {"exported", [&] { contest.exported(pointers.data(), threads); }}};

  const std::span<float> result = arrays.back().values<float>();
  contenders[0].call();
  const std::vector<float> expected(result.begin(), result.end());
  std::ranges::fill(result, 0.0F);
  contenders[1].call();
  if (!std::ranges::equal(result, expected))
    throw std::runtime_error(contest.name + ": the two kernels differ");

  take_turns(contenders, kRounds);
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round)
    ratios.push_back(contenders[0].seconds[round] / contenders[1].seconds[round]);
  const bench::Spread ratio = bench::spread_of(ratios);
  std::cout << fmt::format("| `{}` | {} | {} | {} | {:.2f} ({:.2f} to {:.2f}) |\n", contest.name,
                           threads == 0 ? "all" : "1", time_text(contenders[0]),
                           time_text(contenders[1]), ratio.median, ratio.least, ratio.greatest);
}

}  // namespace

int main() try {
  const Contest layer = {"linear_gelu",
                         call_linear_gelu,
                         {{"M", 512}, {"K", 768}, {"N", 3072}},
                         {{512, 768}, {768, 3072}, {3072}, {512, 3072}}};
  std::cout << "| Program | Threads | JIT | Exported | JIT / exported |\n|---|---|---|---|---|\n";
  run(layer, 1);
  run(layer, 0);
  run({"tiny_add", call_tiny_add, {{"N", 16}}, {Dims(16), Dims(16), Dims(16)}}, 0);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
