// How much work a stage is, on any machine. targets/ has the prices of that work.
#pragma once

#include "graph/instruction_counts.h"
#include "planner/sizes.h"

namespace kiln::planner {

using graph::count_nodes;
using graph::instructions;
using graph::total_instructions;

/// The operations in one stage: as many as fusion gives it unasked, and as many as it may have.
inline constexpr int kComfortableStage = 400;
inline constexpr int kLargestStage = 3000;

/// The instructions for taking in one element, for all components.
double step_instructions(const Reduction& reduction);

/// How many elements of the stage's widest working type fill a vector register.
int native_lanes(const Stage& stage, const Machine& machine);

}  // namespace kiln::planner
