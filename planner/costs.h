// Rough prices, which need only rank choices. The tuner settles what is close.
#pragma once

#include "planner/sizes.h"

namespace kiln::planner {

/// The height of an expression beyond which a core cannot overlap one vector's chain with the next.
inline constexpr int kLongChain = 32;

/// The hardware's prefetchers follow one stream in each page.
inline constexpr double kPageBytes = 4096;

/// The vector instructions of one node, not counting its operands. Reads are priced apart, and
/// arithmetic on indices is free: it is scalar, or gone from a block's interior.
double instructions(const Expr& node);

/// Of each distinct node.
double total_instructions(std::span<const Expr> roots);

/// The operations in one stage: as many as fusion gives it unasked, and as many as it may have.
inline constexpr int kComfortableStage = 400;
inline constexpr int kLargestStage = 3000;
int count_nodes(std::span<const Expr> roots);

/// Of taking in one element, for all components.
double step_instructions(const Reduction& reduction);

/// How many elements of the stage's widest working type fill a vector register.
int native_lanes(const Stage& stage, const Machine& machine);

}  // namespace kiln::planner
