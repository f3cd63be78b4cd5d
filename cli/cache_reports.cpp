#include "cli/cache_reports.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <filesystem>
#include <iostream>

#include "cache/upkeep.h"
#include "cli/job.h"
#include "cli/output.h"
#include "jit/misses.h"
#include "jit/parts.h"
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

/// What the cache has for one kernel: a small program, or a part of a large one.
struct Lookup {
  jit::Candidate chosen;
  planner::Plan plan;
  /// Each is empty for a hit.
  std::string why_untuned = {};
  std::string why_no_code = {};
};

Lookup look_up(jit::Request asked) {
  jit::Selection found = jit::select_plan(asked);
  Lookup lookup{{asked, found.origin, found.record}, std::move(found.plan)};
  const jit::Candidate& chosen = lookup.chosen;
  if (found.origin != ScheduleOrigin::tuned) lookup.why_untuned = jit::why_untuned(asked);
  if (!jit::find_code(chosen, false)) {
    lookup.why_no_code =
        jit::why_no_code(jit::is_refused(asked) ? jit::without_warpgroups(chosen) : chosen);
  }
  return lookup;
}

Fields outcome_fields(ScheduleOrigin origin, const std::string& why_untuned,
                      const std::string& why_no_code) {
  return {{"schedule", std::string(to_string(origin))},
          reason("why_untuned", why_untuned),
          {"has_code", why_no_code.empty()},
          reason("why_no_code", why_no_code)};
}

std::string text_of(const Lookup& lookup) {
  const jit::Candidate& chosen = lookup.chosen;
  return (lookup.why_untuned.empty()
              ? fmt::format("Winner: hit. {}.\n", summary_of(chosen.record.value()))
              : fmt::format("Winner: miss, as {}. The {} schedule is used.\n",
                            one_line(lookup.why_untuned), to_string(chosen.origin))) +
         (lookup.why_no_code.empty() ? "Code:   hit.\n"
                                     : fmt::format("Code:   miss, as {}.\n", lookup.why_no_code));
}

/// The same for a whole program. It misses if any of its kernels does, and for the first one's
/// reason.
struct WholeLookup {
  std::vector<Lookup> kernels;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  std::string schedule;
  std::string why_untuned;
  std::string why_no_code;
};

WholeLookup look_up(const jit::Request& asked, const std::optional<jit::PartedRequest>& parted) {
  if (!parted) {
    const Lookup only = look_up(asked);
    return {{only},
            only.chosen.origin,
            schedules::to_text(only.plan.named),
            only.why_untuned,
            only.why_no_code};
  }
  WholeLookup whole;
  std::vector<ScheduleOrigin> origins;
  std::vector<schedules::Directives> complete;
  for (const jit::Part& part : parted->parts) {
    const Lookup& own = whole.kernels.emplace_back(look_up(part.request));
    origins.push_back(own.chosen.origin);
    complete.push_back(own.plan.numbered);
    const auto note = [&](std::string& first, const std::string& why) {
      if (first.empty() && !why.empty())
        first = fmt::format("for the part {}, {}", jit::name_of(part), why);
    };
    note(whole.why_untuned, own.why_untuned);
    note(whole.why_no_code, own.why_no_code);
  }
  whole.origin = jit::origin_of_parts(origins);
  whole.schedule = to_string(jit::schedule_of_parts(*parted, complete));
  return whole;
}

std::vector<Fields> part_fields(const jit::PartedRequest& parted, const WholeLookup& whole) {
  std::vector<Fields> all;
  for (const jit::Part& part : parted.parts) {
    const Lookup& own = whole.kernels[all.size()];
    Fields fields = {{"name", jit::name_of(part)},
                     {"fingerprint", part.fingerprint},
                     {"count", std::int64_t{jit::steps_in_a_call(parted, part)}}};
    std::ranges::move(outcome_fields(own.chosen.origin, own.why_untuned, own.why_no_code),
                      std::back_inserter(fields));
    all.push_back(std::move(fields));
  }
  return all;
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
  const jit::Request asked = jit::make_request(program, request.device, options);
  const std::optional<jit::PartedRequest> parted = jit::cut_unless_tuned_whole(asked);
  const WholeLookup found = look_up(asked, parted);

  const planner::Problem& problem =
      parted ? asked.problem : found.kernels.front().chosen.request.problem;
  const Sizes sizes = runtime::named_sizes(*problem.program, problem.typical);
  if (request.json) {
    Fields fields = {{"file", file},
                     {"sizes", sizes},
                     {"fingerprint", ir::fingerprint(*problem.program)},
                     {"fast_math", request.fast_math}};
    std::ranges::move(outcome_fields(found.origin, found.why_untuned, found.why_no_code),
                      std::back_inserter(fields));
    fields.push_back({"parts", parted ? part_fields(*parted, found) : std::vector<Fields>()});
    fields.push_back({"schedule_text", found.schedule});
    print_json(fields);
    return;
  }
  std::cout << fmt::format("{} in {}\n", title(file, sizes), asked.store.value().path());
  for (std::size_t n = 0; n < found.kernels.size(); ++n) {
    std::cout << '\n';
    if (parted) {
      std::cout << fmt::format("Part {} of {}: {}, in {}\n", n + 1, parted->parts.size(),
                               jit::name_of(parted->parts[n]),
                               counted(std::ssize(parted->parts[n].steps), "step"));
    }
    std::cout << text_of(found.kernels[n]);
  }
  if (!found.why_no_code.empty() && dynamic.empty() && !sizes.empty()) {
    std::cout << "        Sizes that are read at each call, as by 'kiln run', need --dynamic.\n";
  }
  if (found.origin == ScheduleOrigin::tuned || found.origin == ScheduleOrigin::nearest)
    std::cout << '\n' << found.schedule;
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
