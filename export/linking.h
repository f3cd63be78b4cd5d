// An exported kernel is one module, so those of a large program's steps are put end to end.
#pragma once

#include <memory>
#include <span>

#include "parts/partition.h"
#include "tile/ir.h"

namespace kiln::exporting {

/// The module of `program`, from one for each step of its partition, with dense arguments. Constant
/// steps run in `prepare`, and the literals that became arguments are literals again. Unless
/// `originals` is empty, a fault in a tensor is reported as one in the tensor that it gives.
tile::Module link_modules(const std::shared_ptr<const ir::Program>& program,
                          const parts::Partition& partition,
                          std::span<const tile::Module* const> modules,
                          std::span<const int> originals);

}  // namespace kiln::exporting
