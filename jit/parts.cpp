// From a request for the whole to those for its parts, and from their schedules back to its own.
#include "jit/parts.h"

#include <algorithm>
#include <limits>
#include <map>

#include "cache/checksum.h"
#include "ir/loops.h"
#include "jit/records.h"
#include "jit/time_blocks.h"
#include "parts/layouts.h"
#include "parts/loop_lowering.h"
#include "runtime/arguments.h"
#include "schedules/names.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::jit {
namespace {

using schedules::StageDirectives;

/// How much of a fingerprint names a part in a schedule.
constexpr std::size_t kNameDigits = 12;
/// How many of its results name it for people.
constexpr std::size_t kMostNames = 3;

// The tensors that a directive names, its own first. Nothing unless all are the program's, by name.
std::optional<std::vector<int>> tensors_in(StageDirectives said, const ir::Program& program) {
  std::vector<int> tensors;
  schedules::for_each_name(
      said,
      [&](const schedules::StageName& name) {
        tensors.push_back(name.name.empty() ? -1 : find_tensor(program, name).value_or(-1));
      },
      [](const schedules::AxisName&) {});
  if (tensors.front() < program.input_count || std::ranges::count(tensors, -1) > 0)
    return std::nullopt;
  return tensors;
}

// `scheduled` is the tensor of each of the whole's directives.
Request request_of(const PartedRequest& parted, const parts::Step& step,
                   const std::vector<bool>& is_strided, std::span<const int> scheduled) {
  const Request& whole = parted.whole;
  Request request{whole.problem, {},           whole.target,      {},
                  whole.store,   whole.strict, whole.max_variants};
  planner::Problem& problem = request.problem;
  problem.program = step.program;
  problem.fixed.resize(parted.partition.program->sizes.size());
  problem.fixed = step.own(problem.fixed);
  parted.give_sizes(request, step);
  problem.strided.clear();
  for (const int tensor : step.arguments()) problem.strided.push_back(is_strided[tensor]);
  if (std::ranges::count(problem.strided, true) == 0) problem.strided.clear();

  const auto computed = std::span(step.tensors).subspan(step.program->input_count);
  for (std::size_t n = 0; n < scheduled.size(); ++n) {
    if (std::ranges::count(computed, scheduled[n]) > 0)
      request.partial.stages.push_back(whole.partial.stages[n]);
  }
  return request;
}

// A part that the user's own directives are about has another name, so it takes no section that was
// made without them.
std::string section_of(const Request& request, const std::string& fingerprint) {
  if (request.partial.stages.empty()) return fingerprint;
  return cache::hash_of(fingerprint + tuning_key(request).partial);
}

// Steps are equal if their code has the same key.
std::vector<Part> distinct_parts(const PartedRequest& parted) {
  const Request& whole = parted.whole;
  const parts::Partition& partition = parted.partition;
  std::vector<int> scheduled;
  for (const StageDirectives& said : whole.partial.stages)
    scheduled.push_back(find_tensor(*partition.program, said.stage).value_or(-1));
  std::vector<bool> is_strided(partition.program->tensors.size());
  for (int argument = 0; const bool strided : parted.problem().strided)
    is_strided[runtime::tensor_of(*partition.program, argument++)] = strided;

  std::vector<Part> parts;
  std::map<std::string, std::size_t> known;
  for (int number = 0; const parts::Step& step : partition.steps) {
    Candidate candidate = untuned_candidate(request_of(parted, step, is_strided, scheduled));
    const cache::BinaryKey key = candidate.key();
    const auto [entry, is_new] = known.try_emplace(to_text(key), parts.size());
    if (is_new) {
      std::string section = section_of(candidate.request, key.fingerprint);
      parts.push_back({std::move(candidate.request), key.fingerprint, {}, std::move(section)});
    }
    parts[entry->second].steps.push_back(number++);
  }
  return parts;
}

// Parts of one name differ in their sizes, and take the sections with it in turn.
void give_sections(std::vector<Part>& parts, std::span<const schedules::PartDirectives> sections,
                   bool may_be_left_over) {
  std::vector<bool> is_given(parts.size());
  for (const schedules::PartDirectives& section : sections) {
    std::size_t n = 0;
    while (n < parts.size() && (is_given[n] || !parts[n].section.starts_with(section.fingerprint)))
      ++n;
    if (n == parts.size()) {
      if (may_be_left_over) continue;
      fail(ErrorCode::schedule,
           "the schedule has a section for part p{} that no part of the program takes; it may have "
           "been made for another program, other sizes or other directives",
           section.fingerprint);
    }
    for (const StageDirectives& said : section.stages) {
      if (said.stage.name.empty()) continue;
      fail(ErrorCode::schedule,
           "{}: {} is named in the section of a part, which takes only numbers; move the statement "
           "above the first section",
           said.place, said.stage.name);
    }
    is_given[n] = true;
    parts[n].request.partial.stages = section.stages;
  }
}

bool can_follow_its_schedule(const Part& part) {
  return part.request.partial.stages.empty() ||
         unless_refused([&] { return untuned_candidate(part.request).plan(); });
}

bool has_winner(const Request& request) {
  return candidates_for(request, winners_of(request)).front().record.has_value();
}

// The tensors that each statement names stay in one step, and as they are written. Nothing if one
// names something else, and `is_required` is false.
std::optional<parts::CutOptions> options_for(std::span<const StageDirectives> statements,
                                             const ir::Program& program, bool is_required) {
  parts::CutOptions options;
  for (const StageDirectives& said : statements) {
    std::optional<std::vector<int>> tensors = tensors_in(said, program);
    if (!tensors && !is_required) return std::nullopt;
    if (!tensors) {
      fail(ErrorCode::schedule,
           "{}: outside its sections, a schedule with parts can name only the program's own "
           "computed tensors",
           said.place);
    }
    options.together.push_back(std::move(*tensors));
  }
  return options;
}

std::shared_ptr<const ir::Program> with_layouts(std::shared_ptr<const ir::Program> program,
                                                const parts::CutOptions& options,
                                                const planner::Machine& machine) {
  std::vector<int> named;
  for (const std::vector<int>& set : options.together)
    named.insert(named.end(), set.begin(), set.end());
  return parts::choose_layouts(std::move(program), options.typical, machine, named);
}

// A consumer is fused or not, but an operand may be staged from anywhere.
void check_loops(const StageDirectives& said, const ir::Program& program,
                 std::vector<int>& tensors) {
  const ir::TensorInfo& own = program.tensors[tensors.front()];
  if (!has_definition(own)) {
    fail(ErrorCode::schedule,
         "{}: {} is carried by a loop, and has no loops of its own; schedule its `next`",
         said.place, own.name);
  }
  const auto is_apart = [&](int tensor) {
    const auto [first, last] = std::minmax({tensor, tensors.front()});
    return std::any_of(&program.tensors[first], &program.tensors[last] + 1,
                       [](const ir::TensorInfo& info) { return !has_definition(info); });
  };
  if (said.placement && said.placement->kind == schedules::Placement::Kind::fused &&
      is_apart(tensors[1])) {
    fail(ErrorCode::schedule,
         "{}: {} cannot be fused into {}, since a loop starts or ends between them", said.place,
         own.name, program.tensors[tensors[1]].name);
  }
  std::erase_if(tensors, is_apart);
}

PartedRequest cut_with_loops(Request whole, const parts::Weights& weights) {
  const planner::Problem problem = whole.problem;
  TimeBlocks blocks = time_blocks_of(whole);
  std::vector<std::int64_t> chosen = chosen_blocks(whole, blocks);
  whole.partial.stages = std::move(blocks.other_statements);
  parts::LoweredLoops lowered =
      parts::lower_loops(*problem.program, chosen, problem.fixed, problem.strided);

  parts::CutOptions options = options_for(whole.partial.stages, *lowered.program, true).value();
  for (std::size_t n = 0; n < options.together.size(); ++n)
    check_loops(whole.partial.stages[n], *lowered.program, options.together[n]);
  options.typical = problem.typical;
  options.typical.resize(lowered.program->sizes.size());
  options.strided = problem.strided;
  // The arguments stay the caller's, so that a call is checked against the program as written.
  options.weights = weights;
  options.weights.least_alike = std::numeric_limits<int>::max();

  PartedRequest parted{std::move(whole),
                       parts::cut(with_layouts(lowered.program, options, problem.machine), options),
                       {},
                       std::move(chosen),
                       std::move(lowered.originals)};
  parted.parts = distinct_parts(parted);
  // A schedule for sizes that each call gives serves fixed ones too.
  give_sections(parted.parts, parted.whole.partial.parts, lowered.is_pruned);
  return parted;
}

}  // namespace

void PartedRequest::give_sizes(Request& part, const parts::Step& step) const {
  const std::vector<std::int64_t> typical = partition.with_counters(whole.problem.typical);
  runtime::KnownSizes stated = whole.stated;
  const bool are_counters_known = runtime::all_known(stated);
  while (stated.size() < typical.size())
    stated.push_back(are_counters_known ? std::optional(typical[stated.size()]) : std::nullopt);
  part.stated = step.own(stated);
  part.problem.typical = step.own(typical);
}

planner::Problem PartedRequest::problem() const {
  planner::Problem problem = whole.problem;
  if (!problem.program->loops.empty()) return problem;
  const int given = problem.program->input_count;
  problem.program = partition.program;
  if (!problem.strided.empty()) {
    problem.strided.insert(problem.strided.begin() + given, problem.program->input_count - given,
                           false);
  }
  return problem;
}

std::optional<PartedRequest> cut(const Request& whole, const parts::Weights& weights) {
  const planner::Problem& problem = whole.problem;
  if (!problem.program->loops.empty()) return cut_with_loops(whole, weights);
  const bool has_sections = !whole.partial.parts.empty();
  const bool may_be_whole = !has_sections && !parts::is_large(*problem.program, weights);
  if (may_be_whole && !whole.partial.stages.empty()) return std::nullopt;

  std::optional<parts::CutOptions> options =
      options_for(whole.partial.stages, *problem.program, has_sections);
  if (!options) return std::nullopt;
  options->typical = problem.typical;
  options->weights = weights;

  // With other layouts it is another program, so even a small one becomes a part.
  const std::shared_ptr<const ir::Program> program =
      with_layouts(problem.program, *options, problem.machine);
  if (may_be_whole && program == problem.program) return std::nullopt;

  PartedRequest parted{whole, parts::cut(program, *options)};
  parted.parts = distinct_parts(parted);
  give_sections(parted.parts, whole.partial.parts, false);
  if (has_sections || std::ranges::all_of(parted.parts, can_follow_its_schedule)) return parted;
  log_step(fmt::format("{} is not cut, since its parts cannot follow the schedule by themselves",
                       label_of(problem)));
  return std::nullopt;
}

std::optional<PartedRequest> cut_unless_tuned_whole(const Request& whole) {
  std::optional<PartedRequest> parted = cut(whole);
  if (parted && is_tuned_whole(*parted)) return std::nullopt;
  return parted;
}

bool is_tuned_whole(const PartedRequest& request) {
  const auto is_untuned = [&](const Part& part) {
    return steps_in_a_call(request, part) > 0 && !has_winner(part.request);
  };
  return request.time_blocks.empty() && has_winner(request.whole) &&
         std::ranges::any_of(request.parts, is_untuned);
}

std::string name_of(const Part& part) {
  const ir::Program& program = *part.request.problem.program;
  std::string name;
  const std::size_t named = std::min(program.outputs.size(), kMostNames);
  for (const ir::OutputInfo& output : std::span(program.outputs).first(named))
    name += (name.empty() ? "" : ", ") + program.tensors[output.tensor].name;
  const std::size_t rest = program.outputs.size() - named;
  return rest > 0 ? fmt::format("{} and {} more", name, rest) : name;
}

int steps_in_a_call(const PartedRequest& request, const Part& part) {
  const std::vector<double> counts = request.partition.repetitions(request.whole.problem.typical);
  double count = 0;
  for (const int step : part.steps)
    count += request.partition.steps[step].is_constant ? 0 : counts[step];
  return static_cast<int>(std::min<double>(count, std::numeric_limits<int>::max()));
}

ScheduleOrigin origin_of_parts(std::span<const ScheduleOrigin> origins) {
  for (const auto origin :
       {ScheduleOrigin::tuned, ScheduleOrigin::nearest, ScheduleOrigin::given}) {
    if (std::ranges::count(origins, origin) > 0) return origin;
  }
  return ScheduleOrigin::automatic;
}

// The user's own directives stay, since they shaped the cut.
Schedule schedule_of_parts(const PartedRequest& request,
                           std::span<const schedules::Directives> complete) {
  schedules::Directives directives{request.whole.partial.stages};
  std::ranges::move(statements_of(*request.whole.problem.program, request.time_blocks),
                    std::back_inserter(directives.stages));
  for (std::size_t n = 0; n < complete.size(); ++n) {
    directives.parts.push_back(
        {request.parts[n].section.substr(0, kNameDigits), complete[n].stages});
    for (StageDirectives& said : directives.parts.back().stages) {
      schedules::for_each_name(
          said, [](schedules::StageName& stage) { stage = {.number = stage.number}; },
          [](schedules::AxisName& axis) { axis.name.clear(); });
    }
  }
  return schedules::schedule_from(std::move(directives));
}

}  // namespace kiln::jit
