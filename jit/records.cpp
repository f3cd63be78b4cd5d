#include "jit/records.h"

#include <algorithm>
#include <set>

#include "jit/distance.h"
#include "jit/size_classes.h"
#include "runtime/device_names.h"
#include "schedules/names.h"
#include "support/build_id.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::jit {
namespace {

/// The schema has no column for it, and files of that schema must stay readable as they are.
constexpr std::string_view kFastMath = " fast-math";

/// Spells a stage's names as the program's canonical numbers.
void remove_names(schedules::StageDirectives& said, const ir::Program& program) {
  const auto on_stage = [&](schedules::StageName& stage) {
    if (stage.name.empty()) return;
    const std::optional<int> tensor = find_tensor(program, stage);
    stage.name = tensor ? fmt::format("t{}", *tensor) : "?";
  };
  // Indices of different stages may have one name, but no stage has two of them.
  const auto on_axis = [&](schedules::AxisName& axis) {
    if (axis.name.empty()) return;
    std::string numbers;
    for (std::size_t index = 0; index < program.indices.size(); ++index) {
      if (program.indices[index].name == axis.name) numbers += fmt::format("i{}", index);
    }
    // The compiler's own axes, such as d0, have the same names in every program.
    axis.name = numbers.empty() ? "?" + axis.name : numbers;
  };
  schedules::for_each_name(said, on_stage, on_axis);
}

/// On one line. Empty if it leaves everything open.
std::string partial_text(const Request& request) {
  schedules::Directives partial = request.partial;
  for (auto& said : partial.stages) remove_names(said, *request.problem.program);
  std::string text = schedules::to_text(partial);
  text.erase(0, text.find('\n') + 1);
  if (!text.empty()) text.pop_back();
  std::erase(text, ' ');
  std::ranges::replace(text, '\n', ' ');
  return text;
}

std::string layouts_text(const planner::Problem& problem) {
  std::string text;
  for (std::size_t argument = 0; argument < problem.strided.size(); ++argument) {
    if (problem.strided[argument]) {
      text += fmt::format("{} {}", text.empty() ? "strided" : "", argument);
    }
  }
  return text;
}

/// The marks that change how a program is compiled, and that its fingerprint does not tell apart.
std::string marks_text(const ir::Program& program) {
  std::string text;
  for (std::size_t number = 0; number < program.tensors.size(); ++number) {
    if (program.tensors[number].internal) text += fmt::format("internal {} ", number);
  }
  return text;
}

/// `hardware`, as a key spells it for this problem's rounding rules.
std::string with_rounding(const std::string& hardware, const planner::Problem& problem) {
  return problem.fast_math ? hardware + std::string(kFastMath) : hardware;
}

// A part's schedule serves a loop of any length.
Distance distance_to(const Request& request, const cache::Tuning& winner) {
  return distance(without_counters(request.stated, *request.problem.program), winner.key.sizes);
}

bool is_variant(const planner::Problem& problem) {
  return !problem.classes.empty() || problem.stride_multiple > 1;
}

planner::Problem in_typical_class(planner::Problem problem) {
  CallClass call = Classifier(problem).of(problem.typical);
  problem.classes = std::move(call.classes);
  problem.stride_multiple = call.stride_multiple;
  return problem;
}

bool can_follow(const planner::Problem& problem, const schedules::Directives& directives) {
  return unless_refused([&] { return planner::plan(problem, directives); }).has_value();
}

// A schedule from tune() or explain() is a variant's, and may rely on its class. `otherwise` then
// plans the general code.
planner::Plan plan_within(const Request& request, const schedules::Directives& directives,
                          const std::function<planner::Plan()>& otherwise) {
  try {
    return planner::plan(request.problem, directives);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::schedule || request.max_variants == 0 ||
        is_variant(request.problem))
      throw;
    const planner::Problem variant = in_typical_class(request.problem);
    if (!is_variant(variant) || !can_follow(variant, directives)) throw;
    log_step(fmt::format("the schedule fits {}, but not the general code: {}",
                         label_of_class(variant), error.what()));
  }
  return otherwise();
}

}  // namespace

cache::TuningKey tuning_key(const Request& request) {
  const planner::Problem& problem = request.problem;
  return {.fingerprint = ir::fingerprint(*problem.program),
          .sizes = problem.typical,
          .layouts = layouts_text(problem),
          .device = std::string(runtime::name_of(request.target.device.kind())),
          .chip = with_rounding(request.target.chip, problem),
          .threads = problem.machine.threads,
          .partial = partial_text(request)};
}

cache::TuningKey for_run_time_sizes(cache::TuningKey key) {
  key.layouts += key.layouts.empty() ? "of run-time sizes" : " of run-time sizes";
  return key;
}

Hardware::Hardware(std::string_view text) : name(text), fast_math(text.ends_with(kFastMath)) {
  if (fast_math) name.resize(name.size() - kFastMath.size());
}

cache::BinaryKey code_conditions(const Request& request) {
  const planner::Problem& problem = request.problem;
  std::string sizes;
  for (std::size_t size = 0; size < problem.typical.size(); ++size) {
    sizes += fmt::format("{}{} ", problem.fixed[size] ? '=' : '~', problem.typical[size]);
  }
  for (const auto& [least, most, multiple] : problem.classes)
    sizes += fmt::format("{}..{}/{} ", least, most, multiple);
  if (problem.stride_multiple > 1) sizes += fmt::format("strides/{} ", problem.stride_multiple);
  // Such code follows its schedule or is refused, while a variant could have followed it instead.
  if (request.max_variants == 0 && !runtime::all_known(problem.fixed)) sizes += kNoVariants;
  return {.fingerprint = ir::fingerprint(*problem.program),
          .sizes = sizes,
          .layouts = layouts_text(problem),
          .threads = problem.machine.threads,
          .target = with_rounding(request.target.backend->signature(), problem),
          .build = build_id(),
          .schedule = marks_text(*problem.program)};
}

cache::BinaryKey binary_key(const Request& request, const planner::Plan& plan) {
  cache::BinaryKey key = code_conditions(request);
  key.schedule += schedules::to_text(plan.numbered);
  return key;
}

std::vector<cache::Tuning> winners_of(const Request& request) {
  if (!request.store) return {};
  cache::TuningKey key = tuning_key(request);
  std::vector<cache::Tuning> winners = request.store->tunings_of(key.fingerprint);
  const auto is_size = [](std::int64_t value) { return 0 <= value && value <= ir::kMaxExtent; };
  std::erase_if(winners, [&](const cache::Tuning& winner) {
    key.sizes = winner.key.sizes;
    const bool fits = winner.key == key || (!runtime::all_known(request.problem.fixed) &&
                                            winner.key == for_run_time_sizes(key));
    return !fits || key.sizes.size() != request.stated.size() ||
           !std::ranges::all_of(key.sizes, is_size);
  });
  std::ranges::stable_partition(
      winners, [&](const cache::Tuning& winner) { return winner.key.layouts != key.layouts; });
  std::ranges::stable_sort(
      winners, {}, [&](const cache::Tuning& winner) { return distance_to(request, winner); });
  // Of two for the same sizes, the second is for constant ones.
  std::set<std::vector<std::int64_t>> seen;
  std::erase_if(winners,
                [&](const cache::Tuning& winner) { return !seen.insert(winner.key.sizes).second; });
  return winners;
}

std::vector<cache::Tuning> related_tunings(const Request& request) {
  if (!request.store) return {};
  Request other = request;
  other.problem.fast_math = !request.problem.fast_math;
  std::vector<cache::Tuning> relatives = winners_of(other);

  const cache::TuningKey key = tuning_key(request);
  for (cache::Tuning& tuning : request.store->tunings_labelled(label_of(request.problem))) {
    cache::TuningKey adjusted = tuning.key;
    adjusted.fingerprint = key.fingerprint;
    adjusted.chip = with_rounding(Hardware(adjusted.chip).name, request.problem);
    adjusted.threads = key.threads;
    if (adjusted == key &&
        (tuning.key.fingerprint != key.fingerprint || tuning.key.threads != key.threads)) {
      relatives.push_back(std::move(tuning));
    }
  }
  std::ranges::stable_partition(
      relatives, [&](const cache::Tuning& tuning) { return tuning.key.sizes == key.sizes; });
  return relatives;
}

cache::BinaryKey Candidate::key() const {
  cache::BinaryKey key = code_conditions(request);
  key.schedule += record ? record->schedule : "within " + partial_text(request);
  if (!packer.empty()) key.schedule += " with the packing of " + packer;
  return key;
}

std::optional<planner::Plan> Candidate::plan() const {
  const auto untuned = [&] {
    return plan_within(request, request.partial,
                       [&] { return planner::plan(request.problem, {}); });
  };
  if (!record) return untuned();
  try {
    return plan_within(request, schedules::parse_directives(record->schedule, "<cache>"), untuned);
  } catch (const Error& error) {
    // A schedule for other sizes was never promised to fit these, and compile() has warned of one
    // that fits no variant.
    (origin == ScheduleOrigin::tuned && !is_variant(request.problem) ? warn : log_step)(fmt::format(
        "the tuned schedule for {} cannot be used, and stays as a hint for the next search: {}",
        label_of(request.problem), error.what()));
    return std::nullopt;
  }
}

std::optional<planner::Plan> unless_refused(
    const std::function<std::optional<planner::Plan>()>& plan) {
  try {
    return plan();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::schedule) throw;
    return std::nullopt;
  }
}

Candidate candidate_of(Request request, const cache::Tuning& winner) {
  const bool exact = request.problem.typical == winner.key.sizes;
  return {std::move(request), exact ? ScheduleOrigin::tuned : ScheduleOrigin::nearest, winner};
}

Candidate untuned_candidate(Request request) {
  const bool is_open = partial_text(request).empty();
  return {std::move(request), is_open ? ScheduleOrigin::automatic : ScheduleOrigin::given};
}

std::vector<Candidate> candidates_for(const Request& request,
                                      const std::vector<cache::Tuning>& winners) {
  std::vector<Candidate> candidates;
  for (const cache::Tuning& winner : winners) {
    if (!distance_to(request, winner).is_near()) continue;
    Request near = request;
    for (std::size_t size = 0; size < near.stated.size(); ++size)
      near.problem.typical[size] = near.stated[size].value_or(winner.key.sizes[size]);
    candidates.push_back(candidate_of(std::move(near), winner));
    // A variant is known by one winner.
    if (is_variant(request.problem)) break;
  }
  candidates.push_back(untuned_candidate(request));
  return candidates;
}

Request for_typical_call(const Request& general, const std::vector<cache::Tuning>& winners) {
  if (general.max_variants == 0) return general;
  Request variant = candidates_for(general, winners).front().request;
  variant.stated.assign(variant.problem.typical.begin(), variant.problem.typical.end());
  variant.problem = in_typical_class(std::move(variant.problem));
  const bool serves = is_variant(variant.problem) && (variant.partial.stages.empty() ||
                                                      can_follow(variant.problem, variant.partial));
  return serves ? variant : general;
}

Selection select_plan(Request& request) { return select_plan(request, winners_of(request)); }

Selection select_plan(Request& request, const std::vector<cache::Tuning>& winners) {
  for (Candidate& candidate : candidates_for(request, winners)) {
    if (std::optional<planner::Plan> plan = candidate.plan()) {
      request = std::move(candidate.request);
      return {std::move(*plan), candidate.origin, std::move(candidate.record)};
    }
  }
  internal_error("a partial schedule has no plan");
}

}  // namespace kiln::jit
