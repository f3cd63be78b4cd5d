// The search space: the plans that choices of knob values lead to. The search knows nothing else of
// the compiler.
#pragma once

#include <functional>
#include <string>

#include "planner/planner.h"

namespace kiln::tuner {

using planner::Choices;
using planner::Knob;
using planner::Plan;

struct SearchSpace {
  /// The plan for some choices, and for none the default. It may throw ErrorCode::schedule for
  /// choices that do not go together.
  std::function<Plan(const Choices&)> plan;
  /// The plan that has this complete schedule text.
  std::function<Plan(const std::string&)> replan;
  /// Maps a knob's name to that of its equivalence class: the same knob in all equal stages.
  std::function<std::string(const std::string&)> equivalence_class = std::identity();
};

}  // namespace kiln::tuner
