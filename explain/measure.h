// The measuring of an explanation: the times of the whole, of its parts and of their groups, and
// the verdicts that follow from them.
#pragma once

#include <span>
#include <string>

#include "explain/state.h"

namespace kiln::analysis {

/// Empty if it can be measured.
std::string obstacle_to_measuring(const ExplanationState& state);

/// Completes the profile. `inputs` are the caller's examples, or none.
void measure(ExplanationState& state, std::span<const Buffer> inputs);

}  // namespace kiln::analysis
