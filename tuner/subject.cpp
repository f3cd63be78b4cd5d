#include "tuner/subject.h"

#include "tuner/part_guidance.h"
#include "tuner/search/local_search.h"

namespace kiln::tuner {

Subject::Subject(jit::Request general, const TuneOptions& options)
    : general_(std::move(general)),
      request_(jit::for_typical_call(general_, {})),
      database_(request_, options) {}

bool Subject::is_variant() const {
  return jit::code_conditions(general_) != jit::code_conditions(request_);
}

SearchPart Subject::open_search(const Overrides& overrides, const Task& task, int part,
                                const std::shared_ptr<SharedEffects>& effects) {
  const planner::Problem& problem = request_.problem;
  const StageHashes& hashes = stage_hashes_.emplace(
      problem, fmt::format("{} threads of {}", problem.machine.threads, request_.target.chip));
  // Planning is much of what a part costs before its first trial, and the database may have done
  // it.
  const Plan by_default = database_.has_earlier_winner() ? planner::plan(problem, request_.partial)
                                                         : database_.earlier_result().plan;
  space_ = {
      .plan =
          [&, by_default](const Choices& choices) {
            return choices.empty() ? by_default : planner::plan(problem, request_.partial, choices);
          },
      .replan =
          [&](const std::string& text) {
            return planner::plan(problem, schedules::parse_directives(text, "<cache>"));
          },
      .equivalence_class = [&](const std::string& knob) { return hashes.equivalence_class(knob); }};
  const Guidance guidance = task.whole ? guidance_for(by_default, effects) : Guidance();
  strategy_ = overrides.strategy ? overrides.strategy(space_)
                                 : std::make_unique<LocalSearch>(space_, guidance);

  SearchPart search{&space_, strategy_.get()};
  database_.attach(search, task, part, hashes);
  return search;
}

}  // namespace kiln::tuner
