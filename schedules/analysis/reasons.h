// Why the planner kept a stage in memory, in the user's words.
#pragma once

#include <map>
#include <string>

#include "schedules/planner.h"

namespace kiln::analysis {

/// By root, for each group of `layout` that another reads: one or two sentences. `partial` is the
/// schedule that the user gave, of which `layout` is the default or a tuned completion.
std::map<int, std::string> reasons_apart(const schedules::Layout& layout,
                                         const schedules::Directives& partial);

}  // namespace kiln::analysis
