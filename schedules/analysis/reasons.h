// Which group a stage is in, and why the planner kept the groups apart, in the user's words.
#pragma once

#include <map>
#include <string>

#include "schedules/planner.h"

namespace kiln::analysis {

/// The root of a stage's group. A packed copy belongs to the group that it is made for.
int root_of(const schedules::Layout& layout, int stage);

/// By root, for each group of `layout` that another reads: a few sentences. `partial` is the
/// schedule that the user gave, of which `layout` is the default or a tuned completion.
std::map<int, std::string> reasons_apart(const schedules::Layout& layout,
                                         const schedules::Directives& partial);

}  // namespace kiln::analysis
