#include "tile/lowering/plain_loops.h"

#include "planner/costs.h"

namespace kiln::lowering {

namespace {

// The parts of a split come from memory, so several are loaded at a time.
constexpr int kTermsInFlight = 8;

}  // namespace

std::vector<Expr> indices_from(int first, int count) {
  std::vector<Expr> indices;
  indices.reserve(count);
  for (int n = 0; n < count; ++n) indices.push_back(ir::index(first + n));
  return indices;
}

tile::Compute plain_loops(std::string name, const Box& box, int rank, int lanes, int depth) {
  tile::Compute compute{std::move(name), depth};
  for (int axis = 0; axis < std::ssize(box); ++axis) {
    compute.axes.push_back({"d" + std::to_string(axis),
                            axis < rank ? graph::Role::free : graph::Role::reduce, box[axis]});
    compute.order.push_back(axis);
  }
  if (std::ssize(box) > rank) compute.axes.back().unroll = kTermsInFlight;
  if (rank > 0) {
    compute.vector_axis = rank - 1;
    compute.lanes = compute.axes[rank - 1].tile = lanes;
  }
  return compute;
}

tile::Compute plain_loops(const planner::ScheduledGraph& scheduled, int stage, const Box& box,
                          int depth) {
  const graph::Stage& info = scheduled.graph.stages[stage];
  tile::Compute compute =
      plain_loops(scheduled.graph.tensors[stage].name, box, info.rank(),
                  planner::native_lanes(info, scheduled.problem.machine), depth);
  for (int axis = 0; axis < std::ssize(box); ++axis)
    compute.axes[axis].name = axis < info.rank() ? info.axes[axis].name : "part";
  return compute;
}

}  // namespace kiln::lowering
