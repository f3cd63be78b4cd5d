#include "tuner/tune.h"

#include <kiln/program.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "dsl/ir_of.h"
#include "ir/held_values.h"
#include "jit/parts.h"
#include "jit/self_test/guard.h"
#include "runtime/arguments.h"
#include "runtime/cpu/processors.h"
#include "support/fail.h"
#include "support/in_parallel.h"
#include "support/log.h"
#include "support/stack.h"
#include "tuner/options.h"
#include "tuner/subject.h"
#include "tuner/tasks.h"
#include "tuner/time_blocks.h"
#include "tuner/worker/local_measurer.h"

namespace kiln {
namespace tuner {
namespace {

/// How long to wait for another process's lock on the cache. The wait comes out of the budget, and
/// what cannot be written now is written later.
constexpr Seconds kPatience = std::chrono::seconds(1);

jit::Request tuning_request(const Program& program, Device device, const TuneOptions& options) {
  if (!std::isfinite(options.budget.count()) || options.budget <= Seconds()) {
    fail(ErrorCode::argument, "the tuning budget is {} s, but must be positive and finite",
         options.budget.count());
  }
  const auto ir = ir::ir_of(program);
  runtime::SizeSolver solver(*ir);
  solver.give(options.sizes, "as a constant");
  solver.give(options.typical_sizes, "as a typical size");
  if (!options.inputs.empty()) {
    const bool on_device = std::ranges::count(options.inputs, device, &Buffer::device) > 0;
    std::vector<int> given = runtime::input_arguments(*ir);
    given.resize(ir::given_input_count(*ir));
    runtime::observe(solver, *ir, given, options.inputs, "example input",
                     on_device ? device : Device::cpu());
  }
  CompileOptions shared = compile_options_of(options);
  shared.typical_sizes = runtime::named_sizes(*ir, solver.finish());
  jit::Request request = jit::make_request(program, device, shared);
  request.target.require_runnable();
  if (request.store) request.store->set_patience(kPatience);
  return jit::is_refused(request) ? jit::without_warpgroups(std::move(request)) : request;
}

void report(const std::string& label, const SearchResult& found, const TuneResult& result) {
  if (!result.faults.empty()) {
    warn(fmt::format(
        "{} of the candidates for {} failed, and none of those won. This is Kiln's fault; please "
        "report it. Of the first, {}:\n{}",
        result.faults.size(), label, result.faults[0].message,
        to_string(result.faults[0].schedule)));
  }
  if (!found.why_unconfirmed.empty()) {
    warn(fmt::format(
        "the latest gains of {} are not used, as they could not be timed on the whole: {}. Its "
        "trials are kept, and the next search goes on from them",
        label, found.why_unconfirmed));
  }
  if (found.default_seconds == 0) {
    if (found.stopped) return;
    return warn(fmt::format(
        "{} was not tuned, as its default schedule could not be timed within the budget. Give it "
        "a longer one, or tune it at smaller sizes",
        label));
  }
  log_step(fmt::format("tuned {} in {} trials, from {:.3g} s to {:.3g} s", label, result.trials,
                       found.default_seconds, found.best_seconds));
}

/// One call of tune().
class Tuning {
 public:
  Tuning(const Program& program, Device device, const TuneOptions& options)
      : options_(options), general_(tuning_request(program, device, options)) {
    parted_ = jit::cut(general_);
    if (!parted_) {
      subjects_.push_back(std::make_unique<Subject>(general_, options));
      return;
    }
    parted_ = without_idle_steps(with_bounded_loops(std::move(*parted_)));
    if (parted_->parts.empty())
      fail(ErrorCode::argument, "{} cannot be tuned, as its loops take no steps at these sizes",
           jit::label_of(general_.problem));
    subjects_.resize(parted_->parts.size());
    in_parallel(subjects_.size(), runtime::available_threads(), [&](std::size_t n) {
      subjects_[n] = std::make_unique<Subject>(parted_->parts[n].request, options);
    });
    if (jit::is_tuned_whole(*parted_)) one_kernel_.emplace(general_, options);
  }

  /// The stored result, if earlier runs have searched for as long as the options ask. A frozen
  /// cache always has a result, or throws.
  [[nodiscard]] std::optional<TuneResult> cached_result() const {
    Seconds searched = {};
    bool are_all_tuned = true;
    for (const Database* database : databases_in_use()) {
      database->check_strictness();
      searched += database->searched();
      are_all_tuned = are_all_tuned && database->is_tuned();
    }
    const bool is_frozen = general_.store && general_.store->frozen();
    // The parts' shares of a budget need not add up to it exactly.
    const bool is_done = are_all_tuned && searched >= options_.budget * (1 - 1e-9);
    return is_frozen || is_done ? std::optional(earlier_result()) : std::nullopt;
  }

  [[nodiscard]] bool is_search_refused() const {
    return std::ranges::any_of(subjects_, jit::is_search_refused, &Subject::request);
  }

  TuneResult run(const Overrides& overrides, Seconds start) {
    const SearchResult found = search_with(overrides, start);
    const TuneResult result = commit(found, found.stopped ? steady_now() - start : options_.budget);
    if (parted_ ? has_stored_parts_ : found.default_seconds > 0) store_general_code();
    report(jit::label_of(general_.problem), found, result);
    if (found.interruption) std::rethrow_exception(found.interruption);
    return result;
  }

 private:
  [[nodiscard]] std::vector<const Database*> databases_in_use() const {
    if (one_kernel_) return {&one_kernel_->database()};
    std::vector<const Database*> databases;
    for (const auto& subject : subjects_) databases.push_back(&subject->database());
    return databases;
  }

  SearchResult search_with(const Overrides& overrides, Seconds start) {
    std::vector<planner::Problem> problems;
    std::vector<Work> work;
    for (const auto& subject : subjects_) {
      problems.push_back(subject->request().problem);
      if (parted_) work.push_back(work_of(problems.back()));
    }
    if (one_kernel_) problems.push_back(one_kernel_->request().problem);
    std::optional<Whole> whole;
    if (parted_) whole = whole_of(*parted_, work, options_.cold_caches);
    Task task = task_of(general_, std::move(problems), std::move(whole), options_);

    const auto effects = std::make_shared<SharedEffects>();
    std::vector<SearchPart> parts;
    for (int number = 0; const auto& subject : subjects_) {
      SearchPart& part = parts.emplace_back(subject->open_search(overrides, task, number, effects));
      if (parted_) {
        part.name = jit::name_of(parted_->parts[number]);
        part.count = jit::steps_in_a_call(*parted_, parted_->parts[number]);
        part.roofline_cost = roofline_cost(work[number], general_.problem.machine);
      }
      ++number;
    }
    const Device device = general_.target.device;
    const std::unique_ptr<Measurer> measurer =
        overrides.measurer ? overrides.measurer(std::move(task), device)
                           : std::make_unique<LocalMeasurer>(std::move(task), device,
                                                             runtime::available_threads());
    return search(
        parts, *measurer,
        {start, options_.budget, options_.progress, options_.interrupted, whole_options()});
  }

  std::optional<WholeOptions> whole_options() {
    if (!parted_) return std::nullopt;
    return WholeOptions{
        .schedule_of = [this](auto complete) { return jit::schedule_of_parts(*parted_, complete); },
        .one_kernel =
            one_kernel_ ? schedules::to_text(one_kernel_->database().earlier_result().plan.numbered)
                        : "",
        .compiles_afterwards = needs_general_code(),
        .confirmed = [this](const SearchResult& found) { commit(found, {}); }};
  }

  /// Stores what may be stored, and returns what compile() will now use.
  TuneResult commit(const SearchResult& found, Seconds spent) {
    if (!parted_) {
      Database& database = subjects_.front()->database();
      if (!database.is_new_result(found.parts.front())) return earlier_result();
      Database::commit({{{database, found.parts.front(), spent}}});
      return result_of(found.parts, false);
    }
    // Gains that wait to be confirmed must not be hidden by a result that counts as final.
    if (!found.why_unconfirmed.empty()) spent = {};
    TuneResult result = result_of(found.parts, true);
    if (one_kernel_ && (!found.is_confirmed || found.keeps_one_kernel)) {
      if (found.is_confirmed)
        one_kernel_->database().renew(found.default_seconds, found.best_seconds, spent);
      result.schedule = earlier_result().schedule;
      result.parts.clear();
    } else if (found.is_confirmed) {
      std::vector<Database::Winner> winners;
      for (std::size_t n = 0; n < subjects_.size(); ++n)
        winners.push_back(
            {subjects_[n]->database(), found.parts[n], spent * found.parts[n].effort});
      Database::commit(winners);
      has_stored_parts_ = true;
    } else if (found.default_seconds == 0) {
      result.schedule = earlier_result().schedule;
    }
    result.default_seconds = found.default_seconds;
    result.best_seconds = found.best_seconds;
    return result;
  }

  /// `parts` has one entry for a single kernel, whether or not the program can be cut.
  [[nodiscard]] TuneResult result_of(std::span<const PartResult> parts, bool is_parted) const {
    TuneResult result;
    std::vector<schedules::Directives> complete;
    for (const PartResult& part : parts) {
      int count = 1;
      if (is_parted) {
        const jit::Part& own = parted_->parts[complete.size()];
        count = jit::steps_in_a_call(*parted_, own);
        result.parts.push_back(
            {jit::name_of(own), count, part.trials, part.default_seconds, part.best_seconds});
        complete.push_back(part.plan.numbered);
      }
      result.trials += part.trials;
      result.resumed_trials += part.resumed_trials;
      result.default_seconds += count * part.default_seconds;
      result.best_seconds += count * part.best_seconds;
      result.faults.insert(result.faults.end(), part.faults.begin(), part.faults.end());
    }
    result.schedule = is_parted ? jit::schedule_of_parts(*parted_, complete)
                                : schedules::schedule_from(parts.front().plan.named);
    return result;
  }

  [[nodiscard]] TuneResult earlier_result() const {
    const std::vector<const Database*> databases = databases_in_use();
    std::vector<PartResult> parts;
    parts.reserve(databases.size());
    for (const Database* database : databases) parts.push_back(database->earlier_result());
    TuneResult result = result_of(parts, parted_ && !one_kernel_);
    if (!std::ranges::all_of(databases, &Database::is_tuned)) return {.schedule = result.schedule};
    result.from_cache = true;
    return result;
  }

  [[nodiscard]] bool needs_general_code() const {
    return general_.store && std::ranges::any_of(subjects_, &Subject::is_variant);
  }

  // The search has left the code of variants, and compile() needs the general code beside it.
  void store_general_code() const {
    if (!needs_general_code()) return;
    try {
      if (parted_) {
        jit::compile_parts(*parted_);
      } else {
        with_large_stack([&] { return jit::compile_whole(general_); });
      }
    } catch (const Error& error) {
      // The winner is still worth returning, and compile() will say this again.
      log_step(fmt::format("the general code was not stored: {}", error.what()));
    }
  }

  const TuneOptions& options_;
  jit::Request general_;
  std::optional<jit::PartedRequest> parted_;
  /// One for each part, or for a program that is not cut.
  std::vector<std::unique_ptr<Subject>> subjects_;
  /// A large program as one kernel, if compile() goes by a winner for that.
  std::optional<Subject> one_kernel_;
  bool has_stored_parts_ = false;
};

TuneResult tune_parts(const Overrides& overrides, const Program& program, Device device,
                      const TuneOptions& options) {
  Seconds start = steady_now();
  Tuning tuning(program, device, options);
  if (std::optional<TuneResult> earlier = tuning.cached_result()) return std::move(*earlier);

  // Only a search pays for the self-test, and not out of its budget. The database has made plans
  // with warpgroups, so a refusal starts afresh.
  const Seconds before_test = steady_now();
  if (tuning.is_search_refused()) return tune_parts(overrides, program, device, options);
  start += steady_now() - before_test;
  return tuning.run(overrides, start);
}

}  // namespace

TuneResult tune_with(const Overrides& overrides, const Program& program, Device device,
                     const TuneOptions& options) {
  const auto search = [&](const TuneOptions& own) {
    return tune_parts(overrides, program, device, own);
  };
  if (ir::ir_of(program)->loops.empty()) return search(options);
  return tune_time_blocks(tuning_request(program, device, options), options, search);
}

}  // namespace tuner

TuneResult tune(const Program& program, Device device, const TuneOptions& options) {
  return tuner::tune_with({}, program, device, options);
}

}  // namespace kiln
