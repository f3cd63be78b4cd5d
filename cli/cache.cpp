#include <fmt/core.h>

#include <array>
#include <ctime>
#include <iostream>

#include "cache/store.h"
#include "cli/command.h"
#include "cli/output.h"

namespace kiln::cli {
namespace {

std::string date_text(std::time_t time) {
  std::tm local = {};
  std::array<char, 32> text = {};
  if (localtime_r(&time, &local) == nullptr) return "?";
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M", &local)};
}

Fields fields_of(const cache::Tuning& tuning) {
  const cache::TuningKey& key = tuning.key;
  return {{"label", tuning.label},
          {"fingerprint", key.fingerprint},
          {"size_values", key.sizes},
          {"layouts", key.layouts},
          {"partial", key.partial},
          {"device", key.device},
          {"chip", key.chip},
          {"threads", std::int64_t{key.threads}},
          {"trials", tuning.trials},
          {"search_s", tuning.search_seconds},
          {"cold", tuning.cold},
          {"default_s", tuning.default_seconds},
          {"best_s", tuning.best_seconds},
          {"saved_at", tuning.saved_at},
          {"schedule_text", tuning.schedule}};
}

void list_cache(const Request& request) {
  if (request.operands != std::vector<std::string>{"list"})
    throw UsageError("cache takes one action: list");
  const cache::Store store(request.cache);
  const cache::Contents contents = store.contents();
  if (request.json) {
    for (const cache::Tuning& tuning : contents.tunings) print_json(fields_of(tuning));
    return;
  }

  std::cout << fmt::format("{}: {}, {} ({} KiB)\n", store.path(),
                           counted(std::ssize(contents.tunings), "tuned schedule"),
                           counted(contents.binaries, "compiled kernel"),
                           (contents.binary_bytes + 1023) / 1024);
  for (const cache::Tuning& tuning : contents.tunings) {
    std::cout << fmt::format("\n{}\n  {}, from {} by default, in {} on {}\n  {} of {}\n",
                             tuning.label, time_text(tuning.best_seconds),
                             time_text(tuning.default_seconds), counted(tuning.trials, "trial"),
                             date_text(tuning.saved_at), counted(tuning.key.threads, "thread"),
                             tuning.key.chip);
  }
}

}  // namespace

Command cache_command() {
  return {
      .name = "cache",
      .synopsis = "list",
      .summary = "List the tuned schedules in the cache",
      .details =
          "The cache is one file. Removing it costs only the tuning and compiling that it held.",
      .operands = Operands::words,
      .run = list_cache};
}

}  // namespace kiln::cli
