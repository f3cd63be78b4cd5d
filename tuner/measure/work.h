// The least work of a program, by which the parts of a large one are compared.
#pragma once

#include <map>

#include "planner/problem.h"

namespace kiln::tuner {

struct Work {
  double operations = 0;
  /// Those that are read or written, by the number of each argument's tensor.
  std::map<int, double> bytes;
};

/// At the typical sizes.
Work work_of(const planner::Problem& problem);

/// The time that the roofline model allows for it, in the time of one operation. It goes by the
/// usual balance of arithmetic and memory in such a machine, and measures nothing.
double roofline_cost(const Work& work, const planner::Machine& machine);

}  // namespace kiln::tuner
