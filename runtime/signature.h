// What the arguments of a call must fit, whatever code then runs.
#pragma once

#include <kiln/device.h>

#include <cstddef>
#include <utility>

#include "ir/accesses.h"
#include "ir/program.h"
#include "planner/problem.h"

namespace kiln::runtime {

class Signature {
 public:
  Signature(Device device, planner::Problem problem, std::size_t argument_alignment,
            std::size_t memory_alignment)
      : problem(std::move(problem)),
        preconditions(program(), ir::Formulas(this->problem.fixed)),
        argument_alignment(argument_alignment),
        memory_alignment(memory_alignment),
        device_(device) {}

  [[nodiscard]] const ir::Program& program() const { return *problem.program; }
  [[nodiscard]] Device device() const { return device_; }

  /// What the code was generated for.
  const planner::Problem problem;
  /// What the code assumes of the sizes. Those that are constants of the code are folded in.
  const ir::Preconditions preconditions;
  /// Powers of two: of each argument's first element, and of the workspace and the constants.
  const std::size_t argument_alignment;
  const std::size_t memory_alignment;

 private:
  Device device_;
};

}  // namespace kiln::runtime
