#include "planner/stores.h"

#include "graph/combiners.h"

namespace kiln::planner {
namespace {

void widen_sums(Reduction& reduction) {
  for (int n = 0; n < std::ssize(reduction.components); ++n) {
    Component& sum = reduction.components[n];
    if (sum.merge->type == f32 && graph::merges_by(Op::add, reduction, n))
      sum.merge = ir::make(Op::add, f64, {graph::earlier(n, f64), graph::later(n, f64)});
  }
}

}  // namespace

ScheduledGraph choose_stores(ScheduledGraph scheduled, const Groups& groups,
                             const DevicePlanner& device, DecisionLog& log) {
  for (const Group& group : groups) {
    scheduled.nests[group.root()].past_cache = device.choose_past_cache(group, log);
    for (const int stage : group.stages()) {
      if (device.widens_sums(group, stage)) widen_sums(scheduled.graph.stages[stage].reduction);
    }
  }
  return scheduled;
}

}  // namespace kiln::planner
