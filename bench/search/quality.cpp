// How near a short search comes to the best that a long random one finds in the same space. Both
// have the same workers, timing rules and final comparison, and each starts with an empty cache.
#include <fmt/core.h>
#include <kiln/program.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/variables_map.hpp>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <iostream>

#include "bench/search/random_search.h"
#include "dsl/ir_of.h"
#include "runtime/sizes.h"
#include "support/fail.h"
#include "support/files.h"
#include "tuner/measure/interleave.h"
#include "tuner/measure/workload.h"
#include "tuner/tune.h"

namespace bench {
namespace {

namespace fs = std::filesystem;
namespace po = boost::program_options;
using kiln::Seconds;

constexpr double kGoal = 1.05;
constexpr double kMostOverrun = 1.1;

struct Settings {
  std::vector<std::string> files;
  double budget = 10;
  double random_budget = 120;
  double retiming = 6;
  int threads = 0;
  bool cuda = false;
};

struct SearchOutcome {
  kiln::Kernel kernel;
  int trials = 0;
  std::size_t faults = 0;
  double seconds = 0;
};

class Experiment {
 public:
  Experiment(const Settings& settings, const std::string& file)
      : settings_(settings),
        program_(kiln::parse(kiln::read_file(file, std::size_t{1} << 20), file)),
        sizes_(kiln::runtime::infer_sizes(program_, {}, {})),
        device_(settings.cuda ? kiln::Device::cuda() : kiln::Device::cpu()) {}

  [[nodiscard]] SearchOutcome search(const kiln::tuner::Overrides& overrides, double budget) const {
    std::string folder = fs::temp_directory_path() / "kiln-search-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr)
      kiln::fail(kiln::ErrorCode::io, "cannot make {}", folder);
    const kiln::CacheOptions cache{.path = folder + "/cache.db"};
    const Seconds start = kiln::steady_now();
    const kiln::TuneResult result = kiln::tuner::tune_with(
        overrides, program_, device_,
        {.sizes = sizes_, .budget = Seconds(budget), .threads = settings_.threads, .cache = cache});
    const Seconds spent = kiln::steady_now() - start;
    SearchOutcome outcome{compile(cache), result.trials, result.faults.size(), spent.count()};
    fs::remove_all(folder);
    return outcome;
  }

  [[nodiscard]] kiln::Kernel compile(const kiln::CacheOptions& cache) const {
    return kiln::compile(program_, device_,
                         {.sizes = sizes_, .threads = settings_.threads, .cache = cache});
  }

  /// The seconds of a call of each, side by side.
  [[nodiscard]] std::vector<double> retime(std::vector<kiln::Kernel> kernels) const {
    std::vector<std::int64_t> values;
    for (const kiln::SizeValue& size : sizes_) values.push_back(size.value);
    auto workload = kiln::tuner::Workload::generate(kiln::ir::ir_of(program_), values, kernels[0]);
    for (kiln::Kernel& kernel : kernels) kernel = workload.bind(kernel);
    const auto sample = [&](std::size_t n, Seconds /*duration*/) {
      return workload.time(kernels[n], std::chrono::milliseconds(30)).median_seconds;
    };
    return kiln::tuner::time_interleaved(kernels.size(), sample, {Seconds(settings_.retiming), 7});
  }

 private:
  const Settings& settings_;
  kiln::Program program_;
  kiln::Sizes sizes_;
  kiln::Device device_;
};

/// Returns whether the goals were met.
bool run(const Settings& settings) {
  const kiln::tuner::Overrides random{.strategy = [](const kiln::tuner::SearchSpace& space) {
    return std::make_unique<RandomSearch>(space);
  }};
  fmt::print(
      "| Program | Default, ms | {} s search, ms | Trials | Took, s | {} s random, ms | Trials | "
      "Took, s | Faults | Ratio |\n|---|---|---|---|---|---|---|---|---|---|\n",
      settings.budget, settings.random_budget);
  double logarithms = 0;
  double overrun = 0;
  for (const std::string& file : settings.files) {
    const Experiment experiment(settings, file);
    const SearchOutcome ours = experiment.search({}, settings.budget);
    const SearchOutcome theirs = experiment.search(random, settings.random_budget);
    const std::vector<double> seconds = experiment.retime(
        {theirs.kernel, ours.kernel, experiment.compile({.mode = kiln::CacheMode::off})});
    fmt::print("| `{}` | {:.3g} | {:.3g} | {} | {:.2f} | {:.3g} | {} | {:.1f} | {} | {:.3f} |\n",
               fs::path(file).stem().string(), seconds[2] * 1e3, seconds[1] * 1e3, ours.trials,
               ours.seconds, seconds[0] * 1e3, theirs.trials, theirs.seconds,
               ours.faults + theirs.faults, seconds[1] / seconds[0]);
    (void)std::fflush(stdout);
    logarithms += std::log(seconds[1] / seconds[0]);
    overrun = std::max(
        {overrun, ours.seconds / settings.budget, theirs.seconds / settings.random_budget});
  }
  const double mean = std::exp(logarithms / static_cast<double>(settings.files.size()));
  fmt::print("\nGeometric mean of the ratios: {:.3f} (the goal is at most {})\n", mean, kGoal);
  fmt::print("Most of a budget used: {:.3f} (the goal is at most {})\n", overrun, kMostOverrun);
  return mean <= kGoal && overrun <= kMostOverrun;
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) try {
  namespace po = bench::po;
  bench::Settings settings;
  po::options_description options("Usage: search_quality [OPTION ...] FILE ...");
  const auto add = [&](const char* name, auto& value, const char* help) {
    options.add_options()(name, po::value(&value)->default_value(value), help);
  };
  add("budget", settings.budget, "seconds for the tuner's own search");
  add("random-budget", settings.random_budget, "seconds for the random search");
  add("retiming", settings.retiming, "seconds for timing the winners side by side");
  add("threads", settings.threads, "0 is all that this process may use");
  options.add_options()("cuda", po::bool_switch(&settings.cuda), "tune for the first GPU");

  const po::parsed_options parsed = po::command_line_parser(argc, argv).options(options).run();
  po::variables_map given;
  po::store(parsed, given);
  po::notify(given);
  settings.files = po::collect_unrecognized(parsed.options, po::include_positional);
  if (settings.files.empty()) {
    std::cerr << options;
    return 2;
  }
  return bench::run(settings) ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << "search_quality: " << error.what() << '\n';
  return 2;
}
