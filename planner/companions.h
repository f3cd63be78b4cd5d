// A companion is a sum that runs in the loops of a group's root although the root does not read it.
// Both take their terms from the same blocks of the group's other members. See joint_sums.h.
//
// One that is reduced along the root's reduced axes carries its state as the root does. One that is
// reduced along a free axis of the root *crosses* it, and adds each block to partial sums in
// memory. That axis is split: each of a few parts takes its blocks in turn, and has partial sums of
// its own. So nothing needs atomics, and the terms are added in the same order at every run.

#pragma once

#include "planner/decisions.h"
#include "planner/group.h"

namespace kiln::planner {

bool is_companion(const Stage& stage, const LoopNest& nest);
bool is_companion(const Group& group, int stage);
bool has_companions(const Group& group);

/// The free axis of the root along which a stage is reduced, or -1 if it is no crossing companion.
int crossed_axis(const Graph& graph, int stage, const LoopNest& nest);
/// The same for any member of the group.
int crossed_axis(const Group& group);

/// Whether blocks of the root's axis leave each element of a stored member to one of them.
bool may_cut(const Group& group, int axis);

/// How many of the root's blocks of this size can run at the same time.
double parallel_blocks(const Group& group, const Widths& block);

/// The root's loop nest, which has its blocks, with the crossed axis split for so many `workers`.
LoopNest split_crossed_axis(const Group& group, double workers, DecisionLog& log);

/// Whether the root's mask leaves out terms that a companion needs.
bool needs_masked_terms(const Group& group, int companion);

}  // namespace kiln::planner
