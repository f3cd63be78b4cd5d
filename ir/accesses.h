// The part of check_accesses() that needs no sizes.
#pragma once

#include "ir/program.h"

namespace kiln::ir {

/// Throws ErrorCode::out_of_bounds for an access that check_accesses() would refuse at all sizes
/// for which it takes place, where that can be shown.
void check_provable_accesses(const Program& program);

}  // namespace kiln::ir
