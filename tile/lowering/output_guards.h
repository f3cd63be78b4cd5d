// A kernel that fails leaves the tensors that it scatters into as they were. In a loop, that is as
// the step before left them.
#pragma once

#include "tile/lowering/grouped_module.h"

namespace kiln::lowering {

/// Predicates each store to the output of a scatter in place on its group's `checks_passed`.
GroupedModule guard_outputs(GroupedModule lowered);

}  // namespace kiln::lowering
