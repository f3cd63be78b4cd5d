#include "planner/scheduled_graph.h"

#include <algorithm>

namespace kiln::planner {

std::vector<BlockLoop> LoopNest::loops() const {
  std::vector<BlockLoop> all;
  if (split_axis >= 0) all.push_back({split_axis, kSplitLevel, parts, true});
  const auto is_parallel = [&](int axis) {
    return std::ranges::find(parallel, axis) != parallel.end();
  };
  for (const int axis : order) {
    if (is_parallel(axis)) all.push_back({axis, 0, blocks[axis][0], true});
  }
  int levels = 0;
  for (const auto& sizes : blocks) levels = std::max(levels, static_cast<int>(sizes.size()));
  for (int level = 0; level < levels; ++level) {
    for (const int axis : order) {
      if (level >= std::ssize(blocks[axis]) || (level == 0 && is_parallel(axis))) continue;
      all.push_back({axis, level, blocks[axis][level], false});
    }
  }
  return all;
}

int LoopNest::depth_inside(int axis, int level) const {
  const std::vector<BlockLoop> all = loops();
  const auto loop =
      std::ranges::find_if(all, [&](auto& l) { return l.axis == axis && l.level == level; });
  return std::max(static_cast<int>(loop - all.begin()) + 1, parallel_depth());
}

std::int64_t ScheduledGraph::typical(const Expr& expr) const {
  return ir::evaluate_size(expr, problem.typical);
}

std::vector<std::int64_t> ScheduledGraph::typical_extents(int stage) const {
  std::vector<std::int64_t> extents;
  for (const Axis& axis : graph.stages[stage].axes) {
    extents.push_back(std::clamp<std::int64_t>(typical(axis.extent), 1, ir::kMaxExtent));
  }
  return extents;
}

double ScheduledGraph::typical_elements(int tensor) const {
  double count = 1;
  for (const Expr& extent : graph.tensors[tensor].shape)
    count *= static_cast<double>(typical(extent));
  return count;
}

int ScheduledGraph::root_of(int stage) const {
  while (nests[stage].place == Place::fused) stage = nests[stage].host;
  return stage;
}

int ScheduledGraph::depth_within(int stage, int host) const {
  while (nests[stage].place == Place::fused) {
    if (nests[stage].host == host) return nests[stage].depth;
    stage = nests[stage].host;
  }
  return -1;
}

int ScheduledGraph::inner_dimension(int tensor) const {
  const LoopNest& nest = nest_of(tensor);
  const int rank = static_cast<int>(graph.tensors[tensor].shape.size());
  const bool follows_vectors = nest.is_local() || nest.is_copy;
  return follows_vectors && nest.vector_axis >= 0 && nest.vector_axis < rank ? nest.vector_axis
                                                                             : rank - 1;
}

}  // namespace kiln::planner
