// Running a large program one step at a time, which shows the data that each of its parts meets.
#pragma once

#include <kiln/kernel.h>

#include <span>
#include <vector>

#include "tuner/measure/random_inputs.h"
#include "tuner/measure/whole.h"
#include "tuner/measure/workload.h"

namespace kiln::tuner {

struct PartedData {
  Workload whole;
  /// For each part, all the inputs of its first step.
  std::vector<std::vector<Array>> part_inputs;
};

/// `kernels` has one for each part, which is not bound. The whole's inputs are as
/// Workload::generate() makes them.
PartedData run_by_steps(const Whole& whole, std::span<const Kernel> kernels,
                        const Examples& examples);

}  // namespace kiln::tuner
