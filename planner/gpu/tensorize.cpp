#include "planner/gpu/tensorize.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <span>

#include "graph/guarded_products.h"
#include "ir/algebra/simplify.h"
#include "planner/gpu/products.h"
#include "planner/placements.h"
#include "support/log.h"

namespace kiln::planner::gpu {
namespace {

using graph::AxisKind;
using graph::Tensorization;
using targets::MatrixInstruction;

// With the term as lowering will leave it.
std::optional<graph::Contraction> final_contraction(Stage stage) {
  Expr& term = stage.reduction.components[0].element;
  term = ir::simplify(graph::unguarded(term), graph::facts_of(stage.axes));
  return graph::find_contraction(stage);
}

// The innermost axis that the right factor lacks and that has a tile for the instruction, or -1.
int choose_row(const graph::Contraction& contraction, const LoopNest& nest,
               const MatrixInstruction& mma) {
  int row = -1;
  for (const int axis : nest.order) {
    const AxisKind kind = contraction.axes[axis];
    if (axis != nest.vector_axis && (kind == AxisKind::row || kind == AxisKind::broadcast) &&
        nest.tile[axis] >= mma.tile.min_rows &&
        std::has_single_bit(static_cast<unsigned>(nest.tile[axis])))
      row = axis;
  }
  return row;
}

// A warpgroup's tile goes to its warps as squares, or as whole rows if other reductions follow.
Tensorization shared_among(int warps, Tensorization shared, const ScheduledGraph& scheduled,
                           int number) {
  const bool is_chained = std::ranges::any_of(scheduled.sequence, [&](int other) {
    return other != number && scheduled.graph.stages[other].has_reduction() &&
           scheduled.root_of(other) == scheduled.root_of(number);
  });
  const std::vector<int>& tile = scheduled.nests[number].tile;
  const MatrixInstruction::Tile& limits = shared.instruction->tile;
  for (; warps > 1; warps /= 2) {
    const int rows = tile[shared.row] / shared.row_warps;
    const int columns = tile[shared.column] / shared.column_warps;
    if (is_chained || rows >= columns) {
      shared.row_warps *= rows > limits.min_rows ? 2 : 1;
    } else {
      shared.column_warps *= columns > limits.min_columns ? 2 : 1;
    }
  }
  return shared;
}

std::optional<Tensorization> choose_tensor_cores(const ScheduledGraph& scheduled, int number) {
  const Stage& stage = scheduled.graph.stages[number];
  const LoopNest& nest = scheduled.nests[number];
  const Machine& machine = scheduled.problem.machine;
  const int column = nest.vector_axis;
  const int inner = nest.innermost_reduced_axis(stage.rank());
  if (column < 0 || column >= stage.rank() || inner < 0 || nest.tile[inner] == 1)
    return std::nullopt;
  const auto found = final_contraction(stage);
  if (!found || found->axes[column] == AxisKind::batch) return std::nullopt;
  const graph::Contraction contraction = found->with_column(column);
  const MatrixInstruction* mma =
      graph::find_instruction(machine, MatrixInstruction::Family::mma, contraction.product);
  const int row = mma == nullptr ? -1 : choose_row(contraction, nest, *mma);
  if (row < 0) return std::nullopt;

  const std::span<const int> tile = std::span(nest.tile).first(stage.rank());
  Tensorization on_warps{mma, row, column, inner, contraction.is_swapped};
  const MatrixInstruction* wgmma = counterpart(*mma, MatrixInstruction::Family::wgmma);
  const bool asks_for_wgmma = wgmma != nullptr && nest.tile[inner] == wgmma->tile.terms;
  if (!asks_for_wgmma && nest.tile[inner] != mma->tile.terms) return std::nullopt;
  if (asks_for_wgmma) on_warps = shared_among(wgmma->tile.warps, on_warps, scheduled, number);

  if (asks_for_wgmma && is_available(*wgmma, machine)) {
    Tensorization on_warpgroups = on_warps;
    on_warpgroups.instruction = wgmma;
    if (fits(on_warpgroups, tile)) return on_warpgroups;
    log_step(fmt::format("{} does without wgmma: its tile does not suit a warpgroup",
                         scheduled.graph.tensors[number].name));
  }
  return fits(on_warps, tile) ? std::optional(on_warps) : std::nullopt;
}

// Any other way to add the terms of a stepped sum would give other bits.
void check_steps(const ScheduledGraph& scheduled, int number, const LoopNest& nest) {
  const MatrixInstruction* mma =
      required_instruction(scheduled.graph.stages[number], scheduled.problem.machine);
  if (mma == nullptr) return;
  const auto has_whole_steps = [&](std::int64_t size) {
    return size == schedules::kWhole || size % mma->depth() == 0;
  };
  if (nest.tensorization && std::ranges::all_of(nest.blocks.back(), has_whole_steps)) return;
  refuse(scheduled.graph, number, "",
         fmt::format("it must be reproducible, so it always runs on tensor cores; give it a tile "
                     "that suits them, and blocks of whole steps of {} terms",
                     mma->depth()));
}

}  // namespace

LoopNest tensorize(const ScheduledGraph& scheduled, int number) {
  const Stage& stage = scheduled.graph.stages[number];
  LoopNest nest = scheduled.nests[number];
  nest.tensorization = choose_tensor_cores(scheduled, number);
  check_steps(scheduled, number, nest);
  for (const int axis : nest.order) {
    if (stage.axes[axis].role != Role::free) nest.pipeline_stages = nest.unroll[axis];
  }
  return nest;
}

}  // namespace kiln::planner::gpu
