// Which group a stage is in, and why the planner kept the groups apart, in the user's words.
#pragma once

#include <map>
#include <string>

#include "planner/planner.h"

namespace kiln::analysis {

/// The root of a stage's group. A packed copy belongs to the group that it is made for.
int root_of(const planner::ScheduledGraph& scheduled, int stage);

/// By root, for each group that another reads: a few sentences from the planner's log.
std::map<int, std::string> reasons_apart(const planner::Plan& plan, bool is_tuned);

}  // namespace kiln::analysis
