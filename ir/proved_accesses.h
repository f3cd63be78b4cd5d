// Whether a definition can fail at all.
#pragma once

#include "ir/program.h"

namespace kiln::ir {

/// Whether all of a map's or a scatter's reads and writes are shown to be inside their tensors, for
/// all sizes and all data. It recurses over expressions.
bool accesses_are_proved(const Program& program, const TensorInfo& tensor);

}  // namespace kiln::ir
