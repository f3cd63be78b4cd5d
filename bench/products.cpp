// Untuned matrix products of random shapes against BLAS libraries: in one process, on the same
// data, taking turns.
#include <fmt/core.h>
#include <getopt.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>

#include "bench/blas.h"
#include "bench/turns.h"

namespace bench {
namespace {

using namespace kiln;

constexpr const char* kUsage = R"(Usage: products [OPTION ...] LIBRARY.so ...
  --count N      how many products (default: 60)
  --seed N       (default: 1)
  --only N       just the product with this number; may be repeated
  --rounds N     (default: 7)
  --threads N    (default: 2)
  --target NAME  Kiln's instruction set)";

constexpr double kLongestSide = 4096;

struct Settings {
  int count = 60;
  int seed = 1;
  std::vector<int> only;
  int rounds = 7;
  int threads = 2;
  std::string target;
  std::vector<Blas> libraries;
};

Settings read_settings(int argc, char** argv) {
  constexpr std::array<option, 7> kOptions = {{{"count", required_argument, nullptr, 'c'},
                                               {"seed", required_argument, nullptr, 's'},
                                               {"only", required_argument, nullptr, 'o'},
                                               {"rounds", required_argument, nullptr, 'r'},
                                               {"threads", required_argument, nullptr, 't'},
                                               {"target", required_argument, nullptr, 'i'}}};
  const auto positive = [](int number) {
    if (number <= 0) throw std::runtime_error(kUsage);
    return number;
  };
  Settings settings;
  for (int found = 0; (found = getopt_long(argc, argv, "", kOptions.data(), nullptr)) != -1;) {
    switch (found) {
      case 'c': settings.count = positive(std::atoi(optarg)); break;
      case 's': settings.seed = positive(std::atoi(optarg)); break;
      case 'o': settings.only.push_back(positive(std::atoi(optarg))); break;
      case 'r': settings.rounds = positive(std::atoi(optarg)); break;
      case 't': settings.threads = positive(std::atoi(optarg)); break;
      case 'i': settings.target = optarg; break;
      default: throw std::runtime_error(kUsage);
    }
  }
  positive(argc - optind);
  for (int n = optind; n < argc; ++n) settings.libraries.emplace_back(argv[n], settings.threads);
  return settings;
}

// The standard fixes this generator's numbers, but not those of its distributions.
double fraction(std::mt19937& random) { return static_cast<double>(random()) * 0x1p-32; }

// Sides are even on a logarithmic scale. By turns: any three, three long ones, one short result
// side, two short result sides with a long sum, and a short sum.
Product random_product(int number, std::mt19937& random) {
  const auto side = [&](double least, double most) {
    return static_cast<int>(least * std::pow((most + 1) / least, fraction(random)));
  };
  const int kind = number % 5;
  const bool flips = fraction(random) < 0.5;
  const double least = kind == 0 ? 1 : 128;
  int m = kind == 2 ? side(1, 16) : kind == 3 ? side(1, 128) : side(least, kLongestSide);
  int n = kind == 3 ? side(1, 128) : side(least, kLongestSide);
  const int k = kind == 4 ? side(1, 32) : side(kind == 3 ? 1024 : least, kLongestSide);
  if (flips) std::swap(m, n);
  return {m, k, n, (number & 1) != 0, (number & 2) != 0, (number & 4) != 0 ? f64 : f32};
}

Program program_of(const Product& product) {
  return parse(
      fmt::format(R"(
      size M = {1}, K = {2}, N = {3}
      input A: {0}[{4}]
      input B: {0}[{5}]
      index i < M, j < N, k < K
      C(i, j) = sum(k, A({6}) * B({7}))
      output C)",
                  to_string(product.type), product.m, product.k, product.n,
                  product.transposes_a ? "K, M" : "M, K", product.transposes_b ? "N, K" : "K, N",
                  product.transposes_a ? "k, i" : "i, k", product.transposes_b ? "j, k" : "k, j"));
}

template <typename Real>
Array random_matrix(DType type, std::int64_t rows, std::int64_t columns, bool transposed) {
  Array matrix(type, {transposed ? columns : rows, transposed ? rows : columns});
  std::mt19937 random(rows);
  for (Real& value : matrix.values<Real>()) value = static_cast<Real>(2 * fraction(random) - 1);
  return matrix;
}

// All contenders write to `output`, so that none has the luckier pages.
template <typename Real>
void require_agreement(const std::vector<Contender>& contenders, std::span<Real> output,
                       int terms) {
  std::vector<Real> first;
  const double tolerance = 100 * std::numeric_limits<Real>::epsilon() * std::sqrt(terms);
  for (const Contender& contender : contenders) {
    std::ranges::fill(output, std::numeric_limits<Real>::quiet_NaN());
    contender.call();
    if (first.empty()) first.assign(output.begin(), output.end());
    if (!std::ranges::equal(first, output,
                            [&](Real a, Real b) { return std::abs(a - b) <= tolerance; }))
      throw std::runtime_error(contender.name + " differs from " + contenders[0].name);
  }
}

// Gives Kiln's speed as a share of the fastest library's.
template <typename Real>
double compare(int number, const Product& product, const Settings& settings) {
  const auto& [m, k, n, transposes_a, transposes_b, type] = product;
  const Kernel kernel = compile(program_of(product), Device::cpu(),
                                {.sizes = {{"M", m}, {"K", k}, {"N", n}},
                                 .threads = settings.threads,
                                 .cache = {.mode = CacheMode::off},
                                 .target = settings.target});
  const Array a = random_matrix<Real>(type, m, k, transposes_a);
  const Array b = random_matrix<Real>(type, k, n, transposes_b);
  Array c(type, {m, n});
  const std::vector<Buffer> inputs = {a, b};
  const std::vector<Buffer> outputs = {c};

  std::vector<Contender> contenders = {{"Kiln", [&] { kernel(inputs, outputs); }}};
  for (const Blas& blas : settings.libraries) {
    contenders.push_back(
        {blas.name(),
         [&, first = a.values<Real>().data(), second = b.values<Real>().data(),
          result = c.values<Real>().data()] { blas.multiply(product, first, second, result); }});
  }
  require_agreement(contenders, c.values<Real>(), k);
  take_turns(contenders, settings.rounds);

  const auto median = [](const Contender& of) { return spread_of(of.seconds).median; };
  const Contender& fastest =
      *std::ranges::min_element(std::span(contenders).subspan(1), {}, median);
  const double ratio = median(fastest) / median(contenders[0]);
  fmt::print("{:3} {} {}{} {:5} {:5} {:5} {:12.2f} {:8.1f} {:12.2f} {:<9} {:6.2f}\n", number,
             to_string(type), transposes_a ? 'T' : 'N', transposes_b ? 'T' : 'N', m, k, n,
             median(contenders[0]) * 1e6, 2e-9 * m * k * n / median(contenders[0]),
             median(fastest) * 1e6, fastest.name, ratio);
  std::fflush(stdout);
  return ratio;
}

void compare_all(const Settings& settings) {
  fmt::print("{:10} {:>5} {:>5} {:>5} {:>12} {:>8} {:>12} {:9} {:>6}\n", "", "M", "K", "N",
             "Kiln, µs", "GFLOP/s", "fastest, µs", "", "ratio");
  std::mt19937 random(settings.seed);
  std::vector<double> ratios;
  for (int number = 1; number <= settings.count; ++number) {
    const Product product = random_product(number, random);
    if (!settings.only.empty() && std::ranges::count(settings.only, number) == 0) continue;
    ratios.push_back(product.type == f32 ? compare<float>(number, product, settings)
                                         : compare<double>(number, product, settings));
  }
  if (ratios.empty()) throw std::runtime_error("--only names no product up to --count");
  double logarithm = 0;
  for (const double ratio : ratios)
    logarithm += std::log(ratio) / static_cast<double>(ratios.size());
  const Spread spread = spread_of(ratios);
  fmt::print("\n| Geometric mean | Least | Median | Greatest |\n|---:|---:|---:|---:|\n");
  fmt::print("| {:.2f} | {:.2f} | {:.2f} | {:.2f} |\n", std::exp(logarithm), spread.least,
             spread.median, spread.greatest);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  bench::compare_all(bench::read_settings(argc, argv));
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
