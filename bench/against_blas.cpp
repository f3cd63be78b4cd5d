// Tuned kernels against BLAS libraries: in one process, on the same data, taking turns.
#include <fmt/core.h>
#include <getopt.h>
#include <kiln/kiln.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <sstream>
#include <stdexcept>

#include "bench/blas.h"
#include "bench/epilogue.h"
#include "bench/turns.h"
#include "samples/common.h"

namespace bench {
namespace {

using namespace kiln;

constexpr const char* kUsage = R"(Usage: against_blas [OPTION ...] LIBRARY.so ...
  --program NAME   matmul, matmul_odd or linear_gelu; may be repeated (default: all)
  --threads N      may be repeated (default: 1 and 2)
  --budget SECONDS for tuning each kernel that the cache lacks (default: 10)
  --retune         tune those that it has too
  --rounds N       (default: 9)
  --shrink N       divide every size by N)";

struct Settings {
  std::vector<std::string> programs;
  std::vector<int> threads;
  double budget = 10;
  bool retune = false;
  int rounds = 9;
  int shrink = 1;
  std::vector<Blas> libraries;
};

Settings read_settings(int argc, char** argv) {
  constexpr std::array<option, 7> kOptions = {{{"program", required_argument, nullptr, 'p'},
                                               {"threads", required_argument, nullptr, 't'},
                                               {"budget", required_argument, nullptr, 'b'},
                                               {"retune", no_argument, nullptr, 'a'},
                                               {"rounds", required_argument, nullptr, 'r'},
                                               {"shrink", required_argument, nullptr, 's'}}};
  const auto positive = [](auto number) {
    if (!(number > 0)) throw std::runtime_error(kUsage);
    return number;
  };
  Settings settings;
  for (int found = 0; (found = getopt_long(argc, argv, "", kOptions.data(), nullptr)) != -1;) {
    switch (found) {
      case 'p': settings.programs.emplace_back(optarg); break;
      case 't': settings.threads.push_back(positive(std::atoi(optarg))); break;
      case 'b': settings.budget = positive(std::atof(optarg)); break;
      case 'a': settings.retune = true; break;
      case 'r': settings.rounds = positive(std::atoi(optarg)); break;
      case 's': settings.shrink = positive(std::atoi(optarg)); break;
      default: throw std::runtime_error(kUsage);
    }
  }
  const std::vector<std::string> known = {"matmul", "matmul_odd", "linear_gelu"};
  for (const std::string& name : settings.programs) positive(std::ranges::count(known, name));
  if (settings.programs.empty()) settings.programs = known;
  if (settings.threads.empty()) settings.threads = {1, 2};
  positive(argc - optind);
  for (int n = optind; n < argc; ++n) settings.libraries.emplace_back(argv[n]);
  return settings;
}

Program read_program(const std::string& name) {
  const std::string path = fmt::format("{}/{}.kiln", KILN_PROGRAMS, name);
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return parse(text.str(), path);
}

// All contenders write to `output`, so that none has the luckier pages.
void require_agreement(const std::vector<Contender>& contenders, Array& output) {
  const std::span<float> values = output.values<float>();
  std::vector<double> first;
  for (const Contender& contender : contenders) {
    std::ranges::fill(values, std::numeric_limits<float>::quiet_NaN());
    contender.call();
    if (first.empty()) first.assign(values.begin(), values.end());
    if (const double error = samples::relative_error(output, first); !(error < 1e-5)) {
      throw std::runtime_error(fmt::format("{} differs from {} by {:.1e} of the norm",
                                           contender.name, contenders[0].name, error));
    }
  }
}

// Kiln is the first contender, and its `peers` follow.
void report(const std::vector<Contender>& contenders, std::size_t peers, double operations) {
  for (const Contender& contender : contenders) {
    const Spread time = spread_of(contender.seconds);
    fmt::print("  {:<24} {:8.3f} ms ({:.3f} to {:.3f}) {:7.1f} GFLOP/s\n", contender.name,
               time.median * 1e3, time.least * 1e3, time.greatest * 1e3,
               operations / time.median * 1e-9);
  }
  const auto median = [](const Contender& of) { return spread_of(of.seconds).median; };
  const Contender& kiln = contenders[0];
  const Contender& fastest =
      *std::ranges::min_element(std::span(contenders).subspan(1, peers), {}, median);
  std::vector<double> ratios;
  for (std::size_t round = 0; round < kiln.seconds.size(); ++round) {
    ratios.push_back(fastest.seconds[round] / kiln.seconds[round]);
  }
  const Spread ratio = spread_of(ratios);
  fmt::print("  Kiln has {:.2f} of the speed of {} (round by round: {:.2f} to {:.2f})\n\n",
             median(fastest) / median(kiln), fastest.name, ratio.least, ratio.greatest);
}

void compare(const std::string& name, int threads, const Settings& settings) {
  const Program program = read_program(name);
  const Sizes declared = explain(program).sizes();
  const auto size = [&](const char* called) {
    const std::int64_t value = std::ranges::find(declared, called, &SizeValue::name)->value;
    return std::max(static_cast<int>(value) / settings.shrink, 1);
  };
  const int m = size("M"), k = size("K"), n = size("N");
  const Sizes sizes = {{"M", m}, {"K", k}, {"N", n}};
  fmt::print("{}, {} x {} x {}, on {} thread{}\n", name, m, k, n, threads, threads == 1 ? "" : "s");
  std::fflush(stdout);

  tune(program, Device::cpu(),
       {.sizes = sizes,
        .budget = std::chrono::duration<double>(settings.budget),
        .threads = threads,
        .retune = settings.retune});
  const Kernel kernel = compile(program, Device::cpu(), {.sizes = sizes, .threads = threads});

  const Array a = samples::random_array({m, k});
  const Array b = samples::random_array({k, n}, 0.05F);
  const Array bias = samples::random_array({n});
  Array output(f32, {m, n});
  float* const y = output.values<float>().data();
  std::vector<Buffer> inputs = {a, b};
  const bool has_epilogue = program.inputs().size() == 3;
  if (has_epilogue) inputs.push_back(bias);

  const auto with_library = [&](const Blas& blas, bool epilogue) {
    return [&, library = &blas, epilogue] {
      library->multiply(a.values<float>().data(), b.values<float>().data(), y, m, k, n, threads);
      if (epilogue) add_bias_and_gelu(y, bias.values<float>().data(), m, n, threads);
    };
  };
  std::vector<Contender> contenders = {{"Kiln", [&] { kernel(inputs, {output}); }}};
  for (const Blas& blas : settings.libraries) {
    contenders.push_back(
        {blas.name() + (has_epilogue ? " + bias + GELU" : ""), with_library(blas, has_epilogue)});
  }
  require_agreement(contenders, output);

  // These show how much a better epilogue could gain at most.
  for (const Blas& blas : settings.libraries) {
    if (has_epilogue)
      contenders.push_back({blas.name() + ", product only", with_library(blas, false)});
  }
  take_turns(contenders, settings.rounds);
  report(contenders, settings.libraries.size(), 2.0 * m * k * n);
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  const bench::Settings settings = bench::read_settings(argc, argv);
  for (const std::string& name : settings.programs) {
    for (const int threads : settings.threads) bench::compare(name, threads, settings);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
