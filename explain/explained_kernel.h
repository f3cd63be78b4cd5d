// One kernel of an explanation: a small program, or a part of a large one.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "codegen/backend.h"
#include "explain/analysis/plan_analysis.h"
#include "explain/profile.h"
#include "jit/compile.h"
#include "jit/records.h"

namespace kiln::analysis {

/// What is known of it before anything runs.
struct ExplainedKernel {
  /// For the code that a call with the typical sizes runs.
  jit::Request request;
  jit::Selection selection;
  std::shared_ptr<const tile::Module> module;
  PlanAnalysis analysed;
  /// One for each of `analysed`, with no verdicts.
  std::vector<GroupProfile> groups;
  std::vector<TrialRecord> history;
  /// For a GPU. Otherwise it is made only when it is asked for.
  std::optional<codegen::Inspection> inspection;
  /// Nothing unless it was needed already.
  std::optional<jit::Compiled> compiled;
  std::optional<std::size_t> workspace_bytes;

  const jit::Compiled& load_or_compile();
  [[nodiscard]] std::string source() const;
  [[nodiscard]] std::string assembly() const;
};

ExplainedKernel explain_kernel(const jit::Request& general);

}  // namespace kiln::analysis
