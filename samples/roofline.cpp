// From memory-bound to compute-bound. One fused kernel repeats a cheap step more and more often: at
// first the repeats are free, since the time goes to moving the data, and then each one costs.
//
//   roofline [SECONDS [PLOT.svg]]    with SECONDS of 1 or less, it takes a smaller array
#include <kiln/kiln.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "common.h"

using namespace kiln;

namespace {

// x, and then x * 0.999 + 0.001 over and over: two operations a repeat, and 8 bytes in all.
Program repeated(int repeats, std::int64_t length) {
  const Tensor x = input("x", f32, {length});
  const Index i("i", length);
  Tensor last = x;
  for (int n = 1; n <= repeats; ++n) {
    Tensor next("y" + std::to_string(n));
    next(i) = last(i) * 0.999F + 0.001F;
    last = next;
  }
  return Program({x}, {last});
}

bool is_right(int repeats) {
  const Array x = samples::random_array({1000});
  Array y(f32, {1000});
  compile(repeated(repeats, 1000))({x}, {y});
  std::vector<double> expected(x.values<float>().begin(), x.values<float>().end());
  for (double& value : expected) {
    for (int n = 0; n < repeats; ++n) value = value * 0.999F + 0.001F;
  }
  return samples::agrees(y, expected);
}

struct Bar {
  std::string label;
  double seconds = 0;
  /// Of the first group.
  Explanation::Verdict verdict;
};

Bar measure(const std::string& label, const Program& program, const Schedule& schedule = {}) {
  const Explanation found = explain(program, Device::cpu(), {.schedule = schedule});
  double operations = 0, bytes = 0;
  for (const Explanation::Group& group : found.groups()) {
    operations += group.operations;
    bytes += group.bytes;
  }
  const Bar bar = {label, found.seconds().value(), found.groups()[0].verdict.value()};
  std::printf("%8s %8.2f %9.2f %8.1f %7.1f  %s-bound\n", label.c_str(), operations / bytes,
              bar.seconds * 1e3, operations / bar.seconds / 1e9, bytes / bar.seconds / 1e9,
              std::string(to_string(bar.verdict.bound)).c_str());
  return bar;
}

// A chart of times, with its left edge at `left`.
void draw(std::ostream& svg, const std::string& title, const std::vector<Bar>& bars, int left) {
  const double longest = std::ranges::max(bars, {}, &Bar::seconds).seconds;
  svg << "<text x='" << left << "' y='28' font-weight='bold'>" << title << "</text>\n";
  for (int x = left; const Bar& bar : bars) {
    const double height = 240 * bar.seconds / longest;
    const bool by_memory = bar.verdict.bound == Explanation::Bound::memory;
    svg << "<g transform='translate(" << x << " 310)' text-anchor='middle'><rect y='" << -height
        << "' width='48' height='" << height << "' fill='" << (by_memory ? "#1d63c4" : "#c2410c")
        << "'/><text x='24' y='" << -height - 6 << "'>" << std::round(bar.seconds * 1e5) / 100
        << "</text><text x='24' y='18'>" << bar.label << "</text></g>\n";
    x += 58;
  }
}

}  // namespace

int main(int count, char** arguments) {
  const bool is_quick = count > 1 && std::atof(arguments[1]) <= 1;
  const std::string path = count > 2 ? arguments[2] : "roofline.svg";
  const std::int64_t length = is_quick ? 1 << 20 : 1 << 25;

  std::printf("%8s %8s %9s %8s %7s\n", "repeats", "op/byte", "ms", "Gop/s", "GB/s");
  std::vector<Bar> sweep;
  for (int repeats = 1; repeats <= 512; repeats *= 2)
    sweep.push_back(measure(std::to_string(repeats), repeated(repeats, length)));

  // Unfused, the inner cosine goes to memory and comes back: the same arithmetic, twice the bytes.
  const Tensor x = input("x", f32, {length});
  const Index i("i", length);
  Tensor inner("inner"), y("y");
  inner(i) = cos(x(i));
  y(i) = cos(inner(i));
  const Program cosines({x}, {y});
  Schedule apart;
  apart[inner].in_memory();
  std::printf("\ncos(cos(x))\n");
  const std::vector<Bar> fusion = {measure("fused", cosines), measure("unfused", cosines, apart)};

  std::ofstream svg(path);
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 820 370' font-family='sans-serif' "
         "font-size='13'><rect width='820' height='370' fill='white'/>\n";
  draw(svg, "Milliseconds, by repeats in one fused kernel", sweep, 24);
  draw(svg, "cos(cos(x))", fusion, 680);
  svg << "<text x='24' y='356' fill='#1d63c4'>memory-bound</text>"
         "<text x='140' y='356' fill='#c2410c'>compute-bound</text></svg>\n";
  svg.close();
  std::printf(svg ? "\nThe plot is in %s.\n" : "\nCannot write %s.\n", path.c_str());
  return svg && is_right(64) && sweep.back().verdict.bound == Explanation::Bound::compute ? 0 : 1;
}
