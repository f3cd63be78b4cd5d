// Structural hashes of a program's stages. Equal stages, in one program or in several, share what
// tuning has found.
#pragma once

#include <string>
#include <vector>

#include "cache/records.h"
#include "tuner/search/space.h"

namespace kiln::tuner {

/// Stages are equal if they compute the same expression over the same extents, from operands of the
/// same types and shapes. Their producers and consumers may differ, so a match only suggests
/// candidates.
class StageHashes {
 public:
  /// `machine` is text that tells one machine from another.
  StageHashes(const planner::Problem& problem, const std::string& machine);

  /// The hash of each stage.
  [[nodiscard]] const std::vector<std::string>& stages() const { return stages_; }

  /// As SearchSpace::equivalence_class: the name of the same knob of the first equal stage.
  [[nodiscard]] std::string equivalence_class(const std::string& knob) const;

  /// Converts choices from knob names to stage hashes, which the cache stores, and back again.
  [[nodiscard]] cache::StageChoices by_stage(const Plan& plan, const Choices& choices) const;
  [[nodiscard]] Choices for_program(const cache::StageChoices& known) const;

 private:
  std::vector<std::string> stages_;
  /// For each stage, the first that is equal to it.
  std::vector<std::size_t> firsts_;
};

}  // namespace kiln::tuner
