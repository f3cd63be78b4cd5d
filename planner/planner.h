// The front door of this layer: from a program and a partial schedule to a complete one.
#pragma once

#include <memory>
#include <vector>

#include "planner/decisions.h"
#include "planner/problem.h"
#include "schedules/directives.h"

namespace kiln::planner {

struct ScheduledGraph;

struct Plan {
  /// The complete schedule, by canonical numbers: name-free, and planning it again gives it back.
  schedules::Directives numbered;
  /// The same by the user's names, as far as there are any.
  schedules::Directives named;
  /// In the order they were decided: structure first.
  std::vector<Knob> knobs;
  std::vector<Reason> reasons;
  std::shared_ptr<const ScheduledGraph> scheduled;
};

/// Fills in whatever `partial` leaves open. Throws ErrorCode::schedule if it cannot be followed.
Plan plan(const Problem& problem, const schedules::Directives& partial,
          const Choices& choices = {});

}  // namespace kiln::planner
