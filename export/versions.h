// An exported kernel has no compiler to make variants with, so it carries the one for its typical
// sizes beside its general code.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "jit/request.h"
#include "tile/ir.h"

namespace kiln::exporting {

struct Version {
  /// From the most particular: for the typical sizes, for constants of the typical shapes, or for
  /// any.
  enum class Role : std::uint8_t { variant, packer, general };

  Role role = Role::general;
  /// Empty if it serves every size.
  std::vector<planner::SizeClass> classes;
  Schedule schedule;
  std::shared_ptr<const tile::Module> module;
};

struct Versions {
  /// That of the general code.
  planner::Problem problem;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  /// A call, or a binding, takes the first whose classes have its sizes. The last is the general
  /// code. All that can be taken for constants of one shape pack them alike.
  std::vector<Version> all = {};
};

/// With the schedules that compile() would use, of the whole or of its parts.
Versions versions_of(const jit::Request& request);

}  // namespace kiln::exporting
