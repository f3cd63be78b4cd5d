// Planning memory: buffers that are never live at once share it.
#pragma once

#include "tile/ir.h"

namespace kiln::lowering {

/// Sets the offset of each buffer of Kiln's own, and the module's byte counts. `steps` are the
/// parts of `module.run`, in order; local buffers live within one.
void plan_memory(tile::Module& module, std::span<const tile::Block> steps);

}  // namespace kiln::lowering
