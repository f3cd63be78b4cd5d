#include "cli/cache_reports.h"

#include <fmt/core.h>

#include <array>
#include <ctime>
#include <filesystem>
#include <iostream>

#include "cache/upkeep.h"
#include "cli/job.h"
#include "cli/output.h"
#include "jit/misses.h"
#include "jit/self_test/guard.h"
#include "support/fail.h"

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
          {"fast_math", jit::Hardware(key.chip).fast_math},
          {"threads", std::int64_t{key.threads}},
          {"trials", tuning.trials},
          {"search_s", tuning.search_seconds},
          {"cold_caches", tuning.cold},
          {"default_s", tuning.default_seconds},
          {"best_s", tuning.best_seconds},
          {"saved_at", tuning.saved_at},
          {"schedule_text", tuning.schedule}};
}

std::string summary_of(const cache::Tuning& tuning) {
  return fmt::format("{}, from {} by default, in {} on {}", time_text(tuning.best_seconds),
                     time_text(tuning.default_seconds), counted(tuning.trials, "trial"),
                     date_text(tuning.saved_at));
}

Field reason(std::string name, const std::string& text) {
  return text.empty() ? Field{std::move(name), nullptr} : Field{std::move(name), text};
}

}  // namespace

void list_cache(const Request& request, const cache::Store& store) {
  const cache::Contents contents = cache::contents_of(store);
  if (request.json) {
    for (const cache::Tuning& tuning : contents.tunings) print_json(fields_of(tuning));
    return;
  }

  std::int64_t code_bytes = 0;
  for (const cache::Binary& binary : contents.binaries) code_bytes += binary.bytes;
  std::cout << fmt::format(
      "{}: {}, {} ({}){}\n", store.path(), counted(std::ssize(contents.tunings), "tuned schedule"),
      counted(std::ssize(contents.binaries), "compiled kernel"), bytes_text(code_bytes),
      contents.size_limit > 0 ? ", within a limit of " + bytes_text(contents.size_limit) : "");
  for (const cache::Tuning& tuning : contents.tunings) {
    const jit::Hardware chip(tuning.key.chip);
    std::cout << fmt::format("\n{}\n  {}\n  {} of {}{}\n", one_line(tuning.label),
                             summary_of(tuning), counted(tuning.key.threads, "thread"),
                             one_line(chip.name), chip.fast_math ? ", with fast_math" : "");
  }
}

void show_lookup(const Request& request, const std::string& file,
                 const std::vector<std::string>& dynamic) {
  const Program program = read_program(file);
  CompileOptions options = compile_options(request, request.sizes);
  choose_sizes(program, dynamic, options);
  options.cache.mode = CacheMode::frozen;
  jit::Request asked = jit::make_request(program, request.device, options);
  const jit::Selection found = jit::select_plan(asked);
  const jit::Candidate chosen{asked, found.origin, found.record};
  const bool has_code = jit::find_code(chosen, false).has_value();
  const std::string untuned = found.origin == ScheduleOrigin::tuned ? "" : jit::why_untuned(asked);
  const std::string no_code =
      has_code
          ? ""
          : jit::why_no_code(jit::is_refused(asked) ? jit::without_warpgroups(chosen) : chosen);

  const Sizes sizes = runtime::named_sizes(*asked.problem.program, asked.problem.typical);
  const std::string schedule = schedules::to_text(found.plan.named);
  if (request.json) {
    print_json({{"file", file},
                {"sizes", sizes},
                {"fingerprint", chosen.key().fingerprint},
                {"fast_math", request.fast_math},
                {"schedule", std::string(to_string(found.origin))},
                reason("why_untuned", untuned),
                {"has_code", has_code},
                reason("why_no_code", no_code),
                {"schedule_text", schedule}});
    return;
  }
  std::cout << fmt::format("{} in {}\n\n", title(file, sizes), asked.store.value().path());
  if (untuned.empty()) {
    std::cout << fmt::format("Winner: hit. {}.\n", summary_of(found.record.value()));
  } else {
    std::cout << fmt::format("Winner: miss, as {}. The {} schedule is used.\n", one_line(untuned),
                             to_string(found.origin));
  }
  std::cout << (has_code ? "Code:   hit.\n" : fmt::format("Code:   miss, as {}.\n", no_code));
  if (!has_code && dynamic.empty() && !sizes.empty()) {
    std::cout << "        Sizes that are read at each call, as by 'kiln run', need --dynamic.\n";
  }
  if (found.record) std::cout << '\n' << schedule;
}

void verify_cache(const Request& request, const cache::Store& store) {
  std::error_code error;
  if (!std::filesystem::exists(store.path(), error) && !error) {
    fail(ErrorCode::io, "the cache {} does not exist", store.path());
  }
  const cache::Health health = cache::verify(store);
  if (health.damaged > 0) {
    fail(ErrorCode::io,
         "the cache {} has {} of {}. Lookups ignore what is damaged, and 'kiln cache prune' "
         "removes it",
         store.path(), counted(health.damaged, "damaged record"), health.sound + health.damaged);
  }
  if (request.json) {
    print_json({{"cache", store.path()}, {"records", health.sound}});
    return;
  }
  std::cout << fmt::format("{}: sound, with {}\n", store.path(), counted(health.sound, "record"));
}

}  // namespace kiln::cli
