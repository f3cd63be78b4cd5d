// What a call costs from C++, by the time of tiny_add. Its one argument is that program's file.
#include <fmt/core.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <fstream>
#include <numeric>
#include <sstream>
#include <vector>

#include "bench/turns.h"

namespace {

constexpr int kLength = 16;
constexpr int kRounds = 15;

int measure(const kiln::Program& program) {
  const kiln::Kernel fixed = compile(program, kiln::Device::cpu(), {.sizes = {{"N", kLength}}});
  const kiln::Kernel open = compile(program);
  std::vector<float> a(kLength);
  std::vector<float> b(kLength, 0.5F);
  std::vector<float> c(kLength);
  std::iota(a.begin(), a.end(), 1.0F);
  const std::vector<kiln::Buffer> inputs = {a, b};
  const std::vector<kiln::Buffer> outputs = {c};

  std::vector<bench::Contender> forms = {
      {"C++, `kernel({a, b}, {c})` on vectors", [&] { fixed({a, b}, {c}); }},
      {"C++, the same with the length read at each call", [&] { open({a, b}, {c}); }},
      {"C++, on `Buffer`s made beforehand", [&] { fixed(inputs, outputs); }}};
  for (const bench::Contender& form : forms) {
    std::ranges::fill(c, 0.0F);
    form.call();
    if (!std::ranges::equal(a, c, [](float x, float sum) { return sum == x + 0.5F; })) {
      fmt::print(stderr, "{} gave a wrong answer\n", form.name);
      return 1;
    }
  }

  bench::take_turns(forms, kRounds);
  fmt::print("| Call | Median, ns | Fastest round, ns |\n|---|---:|---:|\n");
  for (const bench::Contender& form : forms) {
    const bench::Spread spread = bench::spread_of(form.seconds);
    fmt::print("| {} | {:.0f} | {:.0f} |\n", form.name, 1e9 * spread.median, 1e9 * spread.least);
  }
  return 0;
}

}  // namespace

int main(int count, char** arguments) try {
  std::stringstream text;
  if (count != 2 || !(text << std::ifstream(arguments[1]).rdbuf())) {
    fmt::print(stderr, "usage: call_overhead samples/programs/tiny_add.kiln\n");
    return 2;
  }
  return measure(kiln::parse(text.str(), arguments[1]));
} catch (const kiln::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
