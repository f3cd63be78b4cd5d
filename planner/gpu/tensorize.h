// What a finished schedule says about tensor cores and pipelines.
//
// A schedule has no verbs for them. It asks for an instruction by giving the contracted axis the
// tile that the instruction's row names, and for a pipeline by unrolling that axis.
#pragma once

#include "planner/scheduled_graph.h"

namespace kiln::planner::gpu {

/// The loop nest of a stage with a reduction, with `tensorization` and `pipeline_stages` set.
LoopNest tensorize(const ScheduledGraph& scheduled, int number);

}  // namespace kiln::planner::gpu
