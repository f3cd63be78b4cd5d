// What a sort costs on a CPU, and when threads share its rows.
#pragma once

#include "planner/group.h"

namespace kiln::planner::cpu {

/// For each key, without the work of making it.
double cycles_per_key(const Group& group, int sort);

/// Whether it has too few rows to keep the threads busy, and they are long enough to share.
bool is_worth_splitting(const Group& group, int sort);

}  // namespace kiln::planner::cpu
