#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iostream>
#include <map>
#include <memory>

#include "cache/exchange.h"
#include "cache/upkeep.h"
#include "cli/cache_reports.h"
#include "cli/command.h"
#include "cli/job.h"
#include "cli/output.h"
#include "cli/values.h"
#include "dsl/lexer.h"
#include "jit/request.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/files.h"

namespace kiln::cli {
namespace {

struct Settings {
  std::vector<std::string> dynamic;
  std::optional<std::int64_t> limit;
  bool replace = false;
};

void prune_cache(const Request& request, const cache::Store& store, const Settings& settings) {
  const cache::Pruned pruned = cache::prune(store, build_id(), settings.limit);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(store.path(), error);
  const std::int64_t bytes = error ? 0 : static_cast<std::int64_t>(size);
  if (request.json) {
    print_json({{"cache", store.path()},
                {"removed_kernels", pruned.binaries},
                {"removed_damaged", pruned.damaged},
                {"bytes", bytes}});
    return;
  }
  std::cout << fmt::format("{}: removed {} and {}, which leaves {}\n", store.path(),
                           counted(pruned.binaries, "compiled kernel"),
                           counted(pruned.damaged, "damaged record"), bytes_text(bytes));
}

FileKind tunings_kind() { return {"an export of tunings", cache::starts_as_tunings}; }

// Those of the file's tunings for which the export has none, or only another from a shorter search.
std::int64_t count_lost(const std::vector<cache::Tuning>& earlier,
                        const std::vector<cache::Tuning>& tunings) {
  std::map<cache::TuningKey, const cache::Tuning*> held;
  for (const cache::Tuning& tuning : tunings) held[tuning.key] = &tuning;
  return std::ranges::count_if(earlier, [&](const cache::Tuning& old) {
    const auto found = held.find(old.key);
    if (found == held.end()) return true;
    const cache::Tuning& now = *found->second;
    return now.schedule != old.schedule && now.search_seconds < old.search_seconds;
  });
}

void require_no_loss(const std::string& path, const cache::Store& store,
                     const cache::Contents& contents) {
  if (contents.damaged_tunings > 0) {
    fail(ErrorCode::io,
         "the cache {} has {}, which {} may still hold. Import it first, or name another file",
         store.path(), counted(contents.damaged_tunings, "damaged tuning"), path);
  }
  const std::int64_t lost =
      count_lost(cache::parse_tunings(read_file(path, kMaxTextBytes), path), contents.tunings);
  if (lost == 0) return;
  fail(ErrorCode::io,
       "{} has {} that the cache {} lacks, or has only from a shorter search. Name another "
       "file, or import this one first. 'cache import --replace' prefers the file's tunings, and "
       "'cache export --replace' drops them",
       path, counted(lost, "tuning"), store.path());
}

void export_cache(const Request& request, const cache::Store& store, const Settings& settings) {
  std::error_code error;
  if (!std::filesystem::exists(store.path(), error) && !error) {
    fail(ErrorCode::io, "the cache {} does not exist", store.path());
  }
  const cache::Contents contents = cache::contents_of(store);
  const std::vector<cache::Tuning>& tunings = contents.tunings;
  const std::string text = cache::tunings_text(tunings);
  if (request.operands.size() == 1 || request.operands[1] == "-") {
    std::cout << text;
    return;
  }
  const std::string& path = request.operands[1];
  check_output(request, path, tunings_kind());
  OutputFile file(path, tunings_kind());
  if (file.replaces() && !settings.replace) require_no_loss(path, store, contents);
  file.write(text.data(), text.size());
  file.commit();
  if (request.json) {
    print_json({{"file", path}, {"exported", std::ssize(tunings)}});
    return;
  }
  std::cout << fmt::format("{}: wrote {}\n", path, counted(std::ssize(tunings), "tuned schedule"));
}

void import_file(const Request& request, const cache::Store& store, const Settings& settings) {
  const std::string& path = request.operands[1];
  const std::vector<cache::Tuning> tunings =
      cache::parse_tunings(read_file(path, kMaxTextBytes), path);
  for (std::size_t n = 0; n < tunings.size(); ++n) {
    parse_schedule(tunings[n].schedule,
                   fmt::format("{}, in the schedule of tuning {}", path, n + 1));
  }
  const std::int64_t added = cache::import_tunings(store, tunings, settings.replace);
  const std::int64_t skipped = std::ssize(tunings) - added;
  if (request.json) {
    print_json({{"file", path}, {"imported", added}, {"skipped", skipped}});
    return;
  }
  std::cout << fmt::format("{}: imported {}\n", path, counted(added, "tuned schedule"));
  if (skipped > 0) {
    std::cout << fmt::format("The cache keeps its own for {} more. --replace takes the file's.\n",
                             skipped);
  }
}

void check_usage(const Request& request, const Settings& settings) {
  constexpr std::array<std::string_view, 6> kActions = {"list",  "show",   "verify",
                                                        "prune", "export", "import"};
  const std::vector<std::string>& words = request.operands;
  if (words.empty() || std::ranges::count(kActions, words[0]) == 0) {
    throw UsageError("cache takes an action: list, show, verify, prune, export or import");
  }
  const std::string& action = words[0];
  const bool needs_file = action == "show" || action == "import";
  const std::size_t most = needs_file || action == "export" ? 2 : 1;
  if (needs_file && words.size() == 1) throw UsageError("cache " + action + " needs a file");
  if (words.size() > most) {
    throw UsageError(fmt::format("cache {} takes no '{}'", action, words[most]));
  }

  const auto only_for = [&](std::string_view owner, bool given, std::string_view options) {
    if (given && action != owner) {
      throw UsageError(fmt::format("only cache {} takes {}", owner, options));
    }
  };
  only_for("prune", settings.limit.has_value(), "--limit");
  if (settings.replace && action != "import" && action != "export") {
    throw UsageError("only cache import and cache export take --replace");
  }
  only_for("show",
           !settings.dynamic.empty() || !request.sizes.empty() || request.schedule ||
               !request.strided.empty() || !request.target.empty() || request.tf32 ||
               request.fast_math,
           "the options of a kernel");
  if (request.cache.mode == CacheMode::off) throw UsageError("a cache that is off has no contents");
}

void act(const Request& request, const Settings& settings) {
  check_usage(request, settings);
  const cache::Store store = jit::store_of(request.cache).value();
  const std::string& action = request.operands[0];
  if (action == "list") list_cache(request, store);
  if (action == "show") show_lookup(request, request.operands[1], settings.dynamic);
  if (action == "verify") verify_cache(request, store);
  if (action == "prune") prune_cache(request, store, settings);
  if (action == "export") export_cache(request, store, settings);
  if (action == "import") import_file(request, store, settings);
}

}  // namespace

Command cache_command() {
  const auto settings = std::make_shared<Settings>();
  return {
      .name = "cache",
      .synopsis = "list | show FILE | verify | prune | export [FILE] | import FILE",
      .summary = "Look into the cache, repair it, or carry its tunings to another",
      .details =
          "\n"
          "  list           the tuned schedules, the newest first\n"
          "  show FILE      what the cache has for a program, and why a lookup misses\n"
          "  verify         check every page and record, and change none\n"
          "  prune          remove damaged records, other builds' code, and code beyond the limit\n"
          "  export [FILE]  write the tuned schedules as JSON, with no code\n"
          "  import FILE    add those of an export",
      .operands = Operands::words,
      .options = {repeated_option(
                      "dynamic", "SIZE", "for show: a size that each call gives",
                      [settings](const std::vector<std::string>& all) { settings->dynamic = all; }),
                  option("limit", "SIZE",
                         "for prune: the file's limit from now on, such as 200M (at first 1G)",
                         [settings](const std::string& text) {
                           settings->limit = parse_bytes("--limit", text);
                         }),
                  flag("replace", settings->replace,
                       "for import: prefer the file's tunings to those that the cache has; for "
                       "export: write over a file that has tunings which the cache lacks")},
      .run = [settings](const Request& request) { act(request, *settings); }};
}

}  // namespace kiln::cli
