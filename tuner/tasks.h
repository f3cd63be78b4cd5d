// From a request to tune to the task that its workers are given.
#pragma once

#include <kiln/tune.h>

#include <vector>

#include "jit/request.h"
#include "tuner/measure/task.h"

namespace kiln::tuner {

/// `parts` and `whole` are as in Task, and `request` is for the whole program.
Task task_of(const jit::Request& request, std::vector<planner::Problem> parts,
             std::optional<Whole> whole, const TuneOptions& options);

}  // namespace kiln::tuner
