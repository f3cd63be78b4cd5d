// The private state of an Explanation.
#pragma once

#include <kiln/explain.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "explain/explained_kernel.h"
#include "explain/profile.h"
#include "jit/parts.h"

namespace kiln::analysis {

struct ExplanationState {
  /// For the whole program.
  jit::Request request;
  std::optional<jit::PartedRequest> parted;
  /// One for each part, or for a program that is not cut.
  std::vector<ExplainedKernel> kernels;
  std::optional<std::size_t> workspace_bytes;
  Profile profile;

  static Explanation handle(std::shared_ptr<const ExplanationState> state) {
    return Explanation(std::move(state));
  }
  static const ExplanationState& of(const Explanation& explanation) { return *explanation.state_; }
};

}  // namespace kiln::analysis
