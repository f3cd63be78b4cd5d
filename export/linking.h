// An exported kernel is one module, so those of a large program's steps are put end to end.
#pragma once

#include <span>

#include "parts/partition.h"
#include "tile/ir.h"

namespace kiln::exporting {

/// There is a module for each step, with dense arguments. Its constant steps run in `prepare`.
tile::Module link_modules(const parts::Partition& partition,
                          std::span<const tile::Module* const> modules);

}  // namespace kiln::exporting
