// What the compiler keeps in the cache, and under which keys.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cache/store.h"
#include "jit/request.h"
#include "schedules/planner.h"

namespace kiln::jit {

/// Free of names. Searches within different partial schedules have different keys. Whether a size
/// is a constant plays no part, so a winner serves both kinds of kernel.
cache::TuningKey tuning_key(const Request& request);

/// All that object code depends on, apart from its schedule.
std::string code_conditions(const Request& request);

/// All that a plan's object code depends on.
std::string binary_key(const Request& request, const schedules::Plan& plan);

/// The winners whose keys differ from the request's in nothing but sizes: the nearest first, and
/// then the newest.
std::vector<cache::Tuning> winners_of(const Request& request);

struct Selection {
  schedules::Plan plan;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  /// Where a tuned or nearest plan was found.
  std::optional<cache::Tuning> record = {};
};

/// The plan to use without tuning: the cache's winner, or that of the nearest sizes within a factor
/// of two, or else what the compiler makes of the partial schedule. A typical size that was only
/// guessed takes the winner's value.
Selection select_plan(Request& request);
Selection select_plan(Request& request, const std::vector<cache::Tuning>& winners);

struct Alternative {
  Request request;
  Selection selection;
};

/// The winners, other than the selected one, for other values of the sizes that are read at each
/// call.
std::vector<Alternative> select_alternatives(const Request& request, const Selection& selection,
                                             const std::vector<cache::Tuning>& winners);

}  // namespace kiln::jit
