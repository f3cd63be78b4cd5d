// The compilations that scripts/replay compares. Nothing in them depends on the host.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "codegen/backend.h"
#include "planner/planner.h"

namespace kiln::testing {

/// One program on one target, with one schedule.
struct ReplayCase {
  /// Such as "matmul/gradient/avx2".
  std::string name;
  std::shared_ptr<const codegen::Backend> backend;
  std::function<planner::Problem()> problem;
  /// Gives the plans to record, each with a label.
  std::function<std::vector<std::pair<std::string, planner::Plan>>(const planner::Problem&)> plans;
};

/// The programs in `samples`, GPT-2 and their gradients on every target; and `seeds` random
/// programs with random schedules, which take the targets in turn.
std::vector<ReplayCase> replay_corpus(const std::string& samples, int seeds);

}  // namespace kiln::testing
