// What one thread block of a group computes, and how long the group then takes.
#pragma once

#include "planner/group.h"

namespace kiln::planner::gpu {

/// A thread takes all of an axis this short, if its results then share loads.
inline constexpr std::int64_t kShortAxis = 4;

/// The root's blocks, as far as its constraints leave them open, and their time in cycles.
Blocking best_blocking(const Group& group);

/// Whether thread blocks may share out the axis. Those of a scatter may meet, if there are atomics
/// for its tensor.
bool is_parallelisable(const Group& group, int number, int axis);

/// Whether the compiler may share out the root's reduced axis among thread blocks.
bool may_split(const Group& group);

/// Whether the group is an online softmax with few rows for each of its keys, as when attention
/// decodes one token. It is then bound by memory, like a product of a matrix and a vector.
bool is_decoding(const Group& group);

/// Whether the compiler may cut this axis of the root into blocks.
bool may_block(const Group& group, int axis);

/// Whether a product's results go on to other stages of its group. Each row then stays in one warp.
bool is_chained(const Group& group);

/// How many terms of a product's inner axis are staged at a time.
std::int64_t product_depth(const Group& group, int stage);

/// How many blocks of these widths cover the stage's free axes.
double count_blocks(const Group& group, int stage, const Widths& block);

std::int64_t power_of_two_above(std::int64_t number);

}  // namespace kiln::planner::gpu
