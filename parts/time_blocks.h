// Blocking a loop in time: how many of its steps run as one piece.
//
// The steps of a pointwise loop stay in registers for a whole block. Those of any other are written
// out one after another, so that the planner can fuse them as it does a chain of stencils.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program.h"
#include "targets/machine.h"

namespace kiln::parts {

/// If the body is maps that read what changes only near their own positions: how far from an
/// element, along any dimension, a change can get in one step.
std::optional<std::int64_t> stencil_radius(const ir::Program& program, const ir::LoopInfo& loop);

/// Why the loop cannot have blocks of `steps`, where 0 stands for all. Empty if it can.
std::string obstacle_to_blocking(const ir::Program& program, const ir::LoopInfo& loop,
                                 std::int64_t steps);

/// The default number of steps in a block, and then others that are worth a trial.
std::vector<std::int64_t> time_block_options(const ir::Program& program, const ir::LoopInfo& loop,
                                             std::span<const std::int64_t> typical,
                                             const targets::Machine& machine);

}  // namespace kiln::parts
