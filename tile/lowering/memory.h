// Planning memory: buffers that are never live at once share it.
#pragma once

#include "tile/lowering/grouped_module.h"

namespace kiln::lowering {

/// Sets the offset of each buffer of Kiln's own, and the module's byte counts.
GroupedModule plan_memory(GroupedModule lowered);

/// Those offsets, a line for each buffer that has one.
std::string describe_memory(const tile::Module& module);

}  // namespace kiln::lowering
