// How programs are scheduled for a GPU.
#pragma once

#include <memory>

#include "planner/device_planner.h"

namespace kiln::planner::gpu {

/// The machine must outlive it.
std::unique_ptr<DevicePlanner> make_planner(const Machine& machine);

}  // namespace kiln::planner::gpu
