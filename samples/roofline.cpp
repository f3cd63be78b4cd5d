// From memory-bound to compute-bound. One fused kernel repeats a cheap step more and more often: at
// first the repeats are free, since the time goes to moving the data, and then each one costs.
//
//   roofline [SECONDS [PLOT.svg]]    with SECONDS of 1 or less, it takes a smaller array
#include <kiln/kiln.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "common.h"

using namespace kiln;

namespace {

// x, and then fma(x, 0.999, 0.001) over and over: two operations a repeat, and 8 bytes in all.
Program repeated(int repeats, std::int64_t length) {
  const Tensor x = input("x", f32, {length});
  const Index i("i", length);
  Tensor last = x;
  for (int n = 1; n <= repeats; ++n) {
    Tensor next("y" + std::to_string(n));
    next(i) = fma(last(i), 0.999F, 0.001F);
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
  double milliseconds = 0;
  double giga_operations_a_second = 0;
  double gigabytes_a_second = 0;
  /// Of the first group.
  Explanation::Bound bound = {};
};

Bar measure(const std::string& label, const Program& program, const Schedule& schedule = {}) {
  const Explanation found = explain(program, Device::cpu(), {.schedule = schedule});
  double operations = 0, bytes = 0;
  for (const Explanation::Group& group : found.groups()) {
    operations += group.operations;
    bytes += group.bytes;
  }
  const double seconds = found.seconds().value();
  Bar bar = {label, seconds * 1e3, operations / seconds / 1e9, bytes / seconds / 1e9,
             found.groups().at(0).verdict.value().bound};
  std::printf("%8s %7zu %8.2f %9.2f %8.1f %7.1f  %s-bound\n", label.c_str(), found.groups().size(),
              operations / bytes, bar.milliseconds, bar.giga_operations_a_second,
              bar.gigabytes_a_second, std::string(to_string(bar.bound)).c_str());
  return bar;
}

// One figure of each bar, as a chart with its corner at `left` and `top`.
void draw(std::ostream& svg, const std::string& title, const std::vector<Bar>& bars,
          double Bar::* figure, int left, int top) {
  const double most = std::ranges::max(bars, {}, figure).*figure;
  svg << "<text x='" << left << "' y='" << top << "' font-weight='bold'>" << title << "</text>\n";
  for (int x = left; const Bar& bar : bars) {
    const double height = 120 * bar.*figure / most;
    svg << "<g transform='translate(" << x << ' ' << top + 150 << ")' text-anchor='middle'>"
        << "<rect class='" << to_string(bar.bound) << "' y='" << -height << "' width='48' height='"
        << height << "'/><text x='24' y='" << -height - 6 << "'>" << bar.*figure
        << "</text><text class='" << to_string(bar.bound) << "' x='24' y='18'>" << bar.label
        << "</text></g>\n";
    x += 58;
  }
}

bool plot(const std::string& path, const std::vector<Bar>& sweep, const std::vector<Bar>& fusion) {
  std::ofstream svg(path);
  svg.precision(4);
  svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 820 660' font-family='sans-serif' "
         "font-size='13'><style>.memory { fill: #1d63c4 } .compute { fill: #c2410c }</style>"
         "<rect width='820' height='660' fill='white'/>\n";
  int top = 28;
  for (const auto& [unit, figure] : {std::pair("Milliseconds", &Bar::milliseconds),
                                     {"Gop/s", &Bar::giga_operations_a_second},
                                     {"GB/s", &Bar::gigabytes_a_second}}) {
    draw(svg, unit + std::string(", by repeats in one fused kernel"), sweep, figure, 24, top);
    draw(svg, "cos(cos(x))", fusion, figure, 680, top);
    top += 205;
  }
  svg << "<text class='memory' x='24' y='644'>memory-bound</text>"
         "<text class='compute' x='140' y='644'>compute-bound</text></svg>\n";
  svg.close();
  return !svg.fail();
}

}  // namespace

int main(int count, char** arguments) {
  const bool is_quick = count > 1 && std::atof(arguments[1]) <= 1;
  const std::string path = count > 2 ? arguments[2] : "roofline.svg";
  const std::int64_t length = is_quick ? 1 << 20 : 1 << 25;

  std::printf("%8s %7s %8s %9s %8s %7s\n", "repeats", "groups", "op/byte", "ms", "Gop/s", "GB/s");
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

  const bool is_plotted = plot(path, sweep, fusion);
  std::printf(is_plotted ? "\nThe plot is in %s.\n" : "\nCannot write %s.\n", path.c_str());
  return is_plotted && is_right(64) && sweep.back().bound == Explanation::Bound::compute ? 0 : 1;
}
