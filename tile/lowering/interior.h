// The interior of a stage: where its tests for the border all come out the same way.
#pragma once

#include <optional>

#include "tile/lowering/storage.h"

namespace kiln::lowering {

struct Interior {
  /// For each free axis, its range there; nothing for an axis that has no border.
  Box box;
  ir::Facts facts;
};

/// Finds the padding tests, clamps and wrap-arounds that hold still on most of an axis. The axis
/// `uncut` is left whole. The interior's facts are `known` ones and its own.
std::optional<Interior> find_interior(const planner::ScheduledGraph& scheduled,
                                      const graph::Stage& stage, const ir::Facts& known, int uncut);

struct Borders {
  /// The interior's part of the box.
  Box inside;
  /// The rest, as `count` slabs, of which index `counter` picks one.
  Box slab;
  int count = 0;
};
Borders cut_borders(const Box& box, const Interior& interior, int counter, const ir::Facts& facts);

/// The stage as it is outside its interior: simpler, if every side leaves the same of it, as when a
/// stencil keeps its border fixed.
graph::Stage on_the_border(const graph::Stage& stage, const Interior& interior,
                           const ir::Facts& known);

}  // namespace kiln::lowering
