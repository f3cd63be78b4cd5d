#include "planner/scheduled_graph.h"

namespace kiln::planner {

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
  return nest_of(tensor).inner_dimension(static_cast<int>(graph.tensors[tensor].shape.size()));
}

double ScheduledGraph::stride_along(const Expr& read, int axis) const {
  return typical_stride(problem, graph, read, inner_dimension(static_cast<int>(read->value)), axis);
}

}  // namespace kiln::planner
