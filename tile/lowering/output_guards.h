// A call that fails leaves the tensors that it scatters into as they were.
#pragma once

#include "tile/lowering/grouped_module.h"

namespace kiln::lowering {

/// Predicates each store to the output of a scatter in place on its group's `checks_passed`.
GroupedModule guard_outputs(GroupedModule lowered);

}  // namespace kiln::lowering
