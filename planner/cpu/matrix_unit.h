// Which contractions run on the matrix unit, AMX. The cost model, the layout of staged operands and
// the final choice all ask here.
#pragma once

#include <optional>
#include <span>

#include "graph/tensorization.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner::cpu {

/// How the unit would take the stage with its vectors along `column`, if the machine has one for
/// its term. The row axis and the inner one are left open.
std::optional<graph::Tensorization> match_matrix_unit(const graph::Contraction& contraction,
                                                      int column, const Machine& machine);

/// Whether a tile, with a size for each axis, is rows by columns alone and fits the unit.
bool is_matrix_tile(const graph::Tensorization& unit, std::span<const int> tile);

/// How the unit takes a stage with this loop nest, provided that both factors are staged.
std::optional<graph::Tensorization> match_matrix_unit(const Stage& stage, const LoopNest& nest,
                                                      const Machine& machine);

/// The same once the operands have been staged, or left in place.
std::optional<graph::Tensorization> choose_matrix_unit(const ScheduledGraph& scheduled, int number);

}  // namespace kiln::planner::cpu
