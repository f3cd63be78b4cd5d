// What the compiler keeps in the cache, and under which keys.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cache/store.h"
#include "jit/request.h"
#include "planner/planner.h"

namespace kiln::jit {

/// Free of names. Searches within different partial schedules have different keys. Whether a size
/// is a constant plays no part, so a winner serves both kinds of kernel.
cache::TuningKey tuning_key(const Request& request);

/// Where a winner for sizes that are read at each call is kept, if that of `key` relies on their
/// being constants. Then each kind of kernel has its own.
cache::TuningKey for_run_time_sizes(cache::TuningKey key);

/// Ends the sizes in the key of code whose kernel may have no variants.
inline constexpr std::string_view kNoVariants = "alone";

/// A tuning key's chip or a binary key's target, taken apart.
struct Hardware {
  explicit Hardware(std::string_view text);

  std::string name;
  bool fast_math = false;
};

/// The key that a plan's object code has once the plan is a winner.
cache::BinaryKey binary_key(const Request& request, const planner::Plan& plan);

/// The same, with only the program's own marks for a schedule.
cache::BinaryKey code_conditions(const Request& request);

/// The winners whose keys differ from the request's in nothing but sizes: the nearest first, and
/// then the newest.
std::vector<cache::Tuning> winners_of(const Request& request);

/// Winners that cannot serve the request, but are hints for its search: those for other threads
/// or rounding rules, and those of a program of the same outputs and sizes with another meaning.
std::vector<cache::Tuning> related_tunings(const Request& request);

/// A schedule that may serve a request: a winner from the cache, or else the request's own partial
/// one. Its code is looked up without planning it, which takes far longer than loading.
struct Candidate {
  /// A typical size that was only guessed has the winner's value.
  Request request;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  std::optional<cache::Tuning> record = {};
  /// For the variant of a bound kernel: the key of the code that packs its constants.
  std::string packer = {};

  /// All that its object code depends on.
  [[nodiscard]] cache::BinaryKey key() const;
  /// Nothing if it is a winner that is not legal for the problem. General code gets the default
  /// plan in place of one that only the variant for the typical sizes can follow.
  [[nodiscard]] std::optional<planner::Plan> plan() const;
};

/// Nothing in place of an ErrorCode::schedule.
std::optional<planner::Plan> unless_refused(
    const std::function<std::optional<planner::Plan>()>& plan);

Candidate candidate_of(Request request, const cache::Tuning& winner);
Candidate untuned_candidate(Request request);

/// In the order to try them: the winner of these sizes, those of sizes within a factor of two, and
/// last the partial schedule.
std::vector<Candidate> candidates_for(const Request& request,
                                      const std::vector<cache::Tuning>& winners);

/// The request for the code that a dense call at the typical sizes runs: its variant, if it has one
/// that can follow the partial schedule, or else the general code.
Request for_typical_call(const Request& general, const std::vector<cache::Tuning>& winners);

struct Selection {
  planner::Plan plan;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  /// Where a tuned or nearest plan was found.
  std::optional<cache::Tuning> record = {};
};

/// The plan of the first candidate that has one. `request` becomes that candidate's.
Selection select_plan(Request& request);
Selection select_plan(Request& request, const std::vector<cache::Tuning>& winners);

}  // namespace kiln::jit
