// The sentences of a verdict that say what would make a group faster.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "explain/diagnosis.h"
#include "explain/roofline/model.h"

namespace kiln::analysis {

/// A group, and where the roofline model places it.
struct ModelledGroup {
  const GroupWork& work;
  std::span<const codegen::KernelUsage> kernels;
  const RunContext& context;
  const RooflineModel& model;
  /// For the work that its schedule executes, on the `threads` that it uses.
  LowerBounds bounds;
  double threads = 1;
};

std::vector<std::string> advice_for(const ModelledGroup& group,
                                    const Explanation::Verdict& verdict);

}  // namespace kiln::analysis
