// Planning code whose constant inputs have been bound by other code.
#pragma once

#include "planner/planner.h"

namespace kiln::planner {

/// As plan(), but it folds nothing that `packer` has not. That is a plan of the same program, in
/// which fewer sizes may be constants.
Plan plan_after(const Plan& packer, const Problem& problem, const schedules::Directives& partial);

}  // namespace kiln::planner
