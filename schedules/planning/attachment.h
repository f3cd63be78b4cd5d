// Where among its host's loops each member of a group runs.
#pragma once

#include "schedules/planning/footprint.h"
#include "schedules/planning/planning.h"

namespace kiln::schedules {

/// Sets each member's depth, and refuses a place where it would give a wrong result. The group's
/// loops must have been arranged.
void attach_members(Planning& planning, const Footprints& group,
                    const std::vector<std::vector<int>>& consumers);

/// Whether a member has to be Nest::untrimmed.
bool is_trimmed_in_two_ways(const Layout& layout, const Footprints& group, int member);

}  // namespace kiln::schedules
