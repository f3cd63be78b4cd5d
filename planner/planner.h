// The front door of this layer: from a program and a partial schedule to a complete one.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"
#include "schedules/directives.h"
#include "targets/machine.h"

namespace kiln::planner {

using targets::Gpu;
using targets::Machine;

struct Problem {
  std::shared_ptr<const ir::Program> program;
  /// For each size: its value if it is a constant of the kernel.
  std::vector<std::optional<std::int64_t>> fixed;
  /// For each size: the value to schedule for. The kernel is right for any other.
  std::vector<std::int64_t> typical;
  /// For each argument, inputs and then outputs: whether its outer strides are run-time values.
  /// Otherwise it is dense. Empty means that all are dense.
  std::vector<bool> strided;
  Machine machine;
  /// As in CompileOptions.
  bool fast_math = false;
};

/// A decision that planning took and could have taken otherwise, a user's `one_of` included.
struct Knob {
  /// Stable among the plans of one problem, though a knob may exist only in some of them.
  std::string name;
  /// At least two, the most promising first.
  std::vector<std::int64_t> options;
  std::int64_t chosen = 0;
};

/// Values for some knobs, by name. The others are derived from them. A value that is no longer
/// among its knob's options is ignored.
using Choices = std::map<std::string, std::int64_t>;

struct ScheduledGraph;

struct Plan {
  /// The complete schedule, by canonical numbers: name-free, and planning it again gives it back.
  schedules::Directives numbered;
  /// The same by the user's names, as far as there are any.
  schedules::Directives named;
  /// In the order they were decided: structure first.
  std::vector<Knob> knobs;
  std::shared_ptr<const ScheduledGraph> scheduled;
};

/// Fills in whatever `partial` leaves open. Throws ErrorCode::schedule if it cannot be followed.
Plan plan(const Problem& problem, const schedules::Directives& partial,
          const Choices& choices = {});

}  // namespace kiln::planner
