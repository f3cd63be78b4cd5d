#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/job.h"
#include "cli/progress_bar.h"
#include "cli/search.h"
#include "cli/signals.h"
#include "cli/values.h"
#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln::cli {
namespace {

// Each --size or --dynamic goes to the programs that have that size. One that none has goes to all,
// to be refused.
template <typename Item, typename NameOf>
std::vector<Item> meant_for(const Program& program, const std::vector<Program>& all,
                            std::vector<Item> given, const NameOf& name_of) {
  std::erase_if(given, [&](const Item& item) {
    const auto has_it = [&](const Program& one) {
      return std::ranges::count(one.size_names(), std::invoke(name_of, item)) != 0;
    };
    return !has_it(program) && std::ranges::any_of(all, has_it);
  });
  return given;
}

std::vector<Fields> fields_of(const std::vector<TunePart>& parts) {
  std::vector<Fields> all;
  all.reserve(parts.size());
  for (const TunePart& part : parts) {
    all.push_back({{"name", part.name},
                   {"count", std::int64_t{part.count}},
                   {"trials", std::int64_t{part.trials}},
                   {"default_s", part.default_seconds},
                   {"best_s", part.best_seconds}});
  }
  return all;
}

void print_result(const Request& request, const std::string& file, const Sizes& sizes,
                  const TuneResult& result) {
  if (request.json) {
    print_json({{"file", file},
                {"sizes", sizes},
                {"trials", std::int64_t{result.trials}},
                {"resumed_trials", std::int64_t{result.resumed_trials}},
                {"default_s", result.default_seconds},
                {"best_s", result.best_seconds},
                {"from_cache", result.from_cache},
                {"faults", std::ssize(result.faults)},
                {"parts", fields_of(result.parts)},
                {"schedule_text", to_string(result.schedule)}});
    return;
  }
  // As comments, so that all of it can be saved as a file for --schedule.
  if (result.trials == 0 && !result.from_cache) {
    const bool is_frozen =
        request.cache.mode == CacheMode::frozen || request.cache.mode == CacheMode::strict;
    std::cout << fmt::format(
                     "# {}: not tuned, as {}\n", title(file, sizes),
                     is_frozen ? "the cache is frozen" : "the search ended before its first trial")
              << result.schedule << std::flush;
    return;
  }
  std::cout << fmt::format(
      "# {}: {}, from {} by default ({:.2f}x), in {}\n", title(file, sizes),
      time_text(result.best_seconds), time_text(result.default_seconds),
      result.best_seconds > 0 ? result.default_seconds / result.best_seconds : 1,
      counted(result.trials, "trial"));
  if (result.from_cache) std::cout << "# The cache had this already. --retune searches again.\n";
  if (!result.from_cache && result.resumed_trials > 0) {
    std::cout << fmt::format("# It went on from {} of earlier runs.\n",
                             counted(result.resumed_trials, "trial"));
  }
  for (const std::string& row : part_rows(result.parts, result.parts.size() + 1))
    std::cout << "# " << row << '\n';
  std::cout << result.schedule << std::flush;
}

void tune_programs(const Request& request, const SearchSettings& settings,
                   const std::vector<std::string>& dynamic) {
  // A mistake in the last file should not wait for the tuning of the others.
  const std::vector<std::string>& files = request.operands;
  std::vector<Program> programs;
  for (const std::string& file : files) programs.push_back(read_program(file));
  std::vector<Sizes> sizes;
  for (std::size_t n = 0; n < files.size(); ++n) {
    try {
      sizes.push_back(runtime::infer_sizes(
          programs[n], {}, meant_for(programs[n], programs, request.sizes, &SizeValue::name)));
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", files[n], error.what());
    }
  }

  std::vector<CompileOptions> options(files.size(), compile_options(request, {}));
  for (std::size_t n = 0; n < files.size(); ++n) {
    options[n].sizes = sizes[n];
    choose_sizes(programs[n], meant_for(programs[n], programs, dynamic, std::identity()),
                 options[n]);
  }
  for (std::size_t n = 0; n < files.size() && !interrupted(); ++n)
    print_result(request, files[n], sizes[n], search(request, settings, programs[n], options[n]));
}

}  // namespace

Command tune_command() {
  const auto settings = std::make_shared<SearchSettings>();
  const auto dynamic = std::make_shared<std::vector<std::string>>();
  return {
      .name = "tune",
      .synopsis = "FILE ... [--size NAME=N ...] [--budget 10s]",
      .summary = "Search for the fastest schedule, and keep it in the cache",
      .details =
          "run and bench then use the winner. Ctrl-C or SIGTERM ends the search, and keeps the "
          "best so "
          "far.\nAn interrupted or longer run goes on from the trials of the last.\n\n"
          "  kiln tune matmul.kiln --size M=512 --budget 30s",
      .operands = Operands::programs,
      .options = {option("budget", "TIME", "how long to search, for each program (default: 10s)",
                         [settings](const std::string& text) {
                           settings->budget = parse_duration("--budget", text);
                         }),
                  dynamic_option(*dynamic),
                  flag("retune", settings->retune,
                       "start afresh, whatever earlier runs have tried"),
                  flag("cold-caches", settings->cold_caches,
                       "empty the device's caches before each timed call"),
                  option("memory-limit", "SIZE",
                         "what a worker may use, such as 4G (default: 3/4 of the machine's memory)",
                         [settings](const std::string& text) {
                           settings->memory_limit = parse_bytes("--memory-limit", text);
                         })},
      .run = [settings, dynamic](const Request& request) {
        tune_programs(request, *settings, *dynamic);
      }};
}

}  // namespace kiln::cli
