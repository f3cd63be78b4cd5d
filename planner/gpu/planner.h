// How programs are scheduled for a GPU.
#pragma once

#include <memory>

#include "planner/device_planner.h"

namespace kiln::planner::gpu {

std::unique_ptr<DevicePlanner> make_planner();

}  // namespace kiln::planner::gpu
