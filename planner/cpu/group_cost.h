// The time that a group takes, by a model of work, recomputation, traffic and threads.
#pragma once

#include "planner/group.h"

namespace kiln::planner::cpu {

/// Whether a reduction that runs by itself may yet be split among threads.
enum class Splitting : std::uint8_t { open, decided };

/// The root's outermost blocks with the least time, among those that its constraints allow.
Blocking best_blocking(const Group& group, Splitting splitting);

}  // namespace kiln::planner::cpu
