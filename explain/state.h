// The private state of an Explanation.
#pragma once

#include <kiln/explain.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "codegen/backend.h"
#include "explain/profile.h"
#include "jit/records.h"
#include "jit/request.h"
#include "tile/ir.h"

namespace kiln::analysis {

struct ExplanationState {
  jit::Request request;
  jit::Selection selection;
  std::shared_ptr<const tile::Module> module;
  /// If the profile needed it. Otherwise it is made only when it is asked for.
  std::optional<codegen::Inspection> inspection;
  std::optional<std::size_t> workspace_bytes;
  Profile profile;

  static Explanation handle(std::shared_ptr<const ExplanationState> state) {
    return Explanation(std::move(state));
  }
  static const ExplanationState& of(const Explanation& explanation) { return *explanation.state_; }
};

}  // namespace kiln::analysis
