#include "tile/lowering/long_sums.h"

#include <algorithm>

#include "graph/combiners.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"
#include "tile/lowering/gates.h"
#include "tile/lowering/plain_loops.h"

namespace kiln::lowering {
namespace {

// The state is flushed after this many blocks. So few add next to nothing to the error of one.
constexpr std::int64_t kBlocksInRun = 4;

}  // namespace

Expr has_many_blocks(const planner::ScheduledGraph& scheduled, int number) {
  const graph::Stage& stage = scheduled.graph.stages[number];
  const planner::LoopNest& nest = scheduled.nests[number];
  std::vector<Expr> counts;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    std::int64_t block = ir::kMaxExtent;
    for (const std::int64_t size : nest.blocks[axis])
      block = size == schedules::kWhole ? block : std::min(block, size);
    const Expr length = ceil_div(stage.axes[axis].extent, axis == nest.split_axis ? nest.parts : 1);
    if (block < ir::kMaxExtent) counts.push_back(ceil_div(length, block));
  }
  return exceeds(capped_product(counts), ir::integer(graph::kRunLength));
}

// A state that stays in registers has been widened by the planner, where it can be.
bool has_total(const planner::ScheduledGraph& scheduled, int number, int component) {
  const graph::Reduction& reduction = scheduled.graph.stages[number].reduction;
  return !model_of(scheduled).carries_in_registers && !reduction.sequential &&
         graph::merges_by(Op::add, reduction, component) &&
         is_float(reduction.components[component].merge->type);
}

void flush_to_totals(const planner::ScheduledGraph& scheduled, ComputeBuilder& computes, int number,
                     const Box& box, const Progress& progress, const Site& site) {
  const graph::Stage& stage = scheduled.graph.stages[number];
  const planner::LoopNest& nest = scheduled.nests[number];
  const int rank = stage.rank();
  tile::Compute compute =
      plain_loops(scheduled.graph.tensors[number].name + ".total", box, rank, 1, site.depth + 1);
  compute.vector_axis = nest.vector_axis < rank ? nest.vector_axis : -1;
  if (compute.vector_axis >= 0) {
    compute.lanes = compute.axes[compute.vector_axis].tile = nest.lanes;
    std::ranges::stable_partition(compute.order, [&](int n) { return n != compute.vector_axis; });
  }

  const std::vector<Expr> point = indices_from(compute.first_index, rank);
  std::vector<Expr> in_state = point;
  if (progress.part) in_state.insert(in_state.begin(), progress.part);
  Expr is_due = either(equal(progress.block % kBlocksInRun, ir::integer(0)), progress.finishes);
  for (const auto& [n, total] : progress.totals) {
    const graph::Component& component = stage.reduction.components[n];
    const DType type = component.merge->type;
    const Expr sum =
        where(progress.resumes,
              total.load(f64, point) + cast(f64, progress.state[n].load(type, in_state)),
              ir::real(0, f64));
    // A total under a running maximum has to follow it at every block.
    Expr kept = sum;
    if (component.repair && computes.is_online(stage.running_max)) {
      kept = sum * cast(f64, computes.translate(number, component.repair, compute.first_index));
      is_due = ir::truth(true);
    }
    compute.stores.push_back(total.store(point, kept));
    compute.stores.push_back(progress.state[n].store(
        in_state, where(progress.finishes, cast(type, sum), ir::real(0, type))));
  }
  tile::Loop once{"total", site.depth, where(is_due, progress.is_long, ir::integer(0)),
                  false,   {},         tile::Trips::flush};
  once.body.emplace_back(std::move(compute));
  site.block->emplace_back(std::move(once));
}

}  // namespace kiln::lowering
