#include "parts/lifetimes.h"

#include <algorithm>

#include "ir/loops.h"

namespace kiln::parts {

Lifetimes::Lifetimes(const Dataflow& flow, std::span<const Cluster> clusters)
    : step_of(flow.size(), -1), time_of(flow.size(), -1) {
  // A loop's start and its end are each a region.
  std::vector<int> region_times(flow.nodes.back().region + 1);
  int time = 0;
  for (int region = 0, step = 0; region < std::ssize(region_times); ++region) {
    region_times[region] = time++;
    const auto is_here = [&](const Cluster& cluster) {
      return flow.nodes[cluster.front()].region == region;
    };
    for (; step < std::ssize(clusters) && is_here(clusters[step]); ++step, ++time) {
      for (const int tensor : clusters[step]) {
        step_of[tensor] = step;
        time_of[tensor] = time;
      }
    }
  }
  const ir::Program& program = flow.program;
  for (const ir::LoopInfo& loop : program.loops) {
    for (const ir::CarriedInfo& carried : loop.carried) {
      for (const int tensor : {carried.current, carried.last})
        time_of[tensor] = region_times[flow.nodes[tensor].region];
    }
  }

  last_use = time_of;
  for (int tensor = 0; tensor < flow.size(); ++tensor) {
    for (const int consumer : flow.nodes[tensor].consumers) {
      const ir::TensorInfo& reader = program.tensors[consumer];
      int read_at = time_of[consumer];
      int loop = reader.loop;
      if (reader.kind == ir::TensorKind::carried) loop = program.loops[loop].parent;
      for (; loop >= 0 && !is_in_body(program.loops[loop], tensor);
           loop = program.loops[loop].parent)
        read_at = time_of[end_of_body(program.loops[loop])];
      last_use[tensor] = std::max(last_use[tensor], read_at);
    }
  }
}

}  // namespace kiln::parts
