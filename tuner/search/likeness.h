// Which stages are alike, within one program and between programs, so that they share their tuning.
#pragma once

#include <string>
#include <vector>

#include "cache/records.h"
#include "tuner/search/space.h"

namespace kiln::tuner {

/// Stages are alike if they compute the same expression over the same extents, from operands of the
/// same types and shapes. What is round them may differ, so this only ever suggests candidates.
class Likeness {
 public:
  /// `machine` is text that tells one machine from another.
  Likeness(const planner::Problem& problem, const std::string& machine);

  /// A hash for each stage, the same for those that are alike.
  [[nodiscard]] const std::vector<std::string>& stages() const { return stages_; }

  /// As Space::kin.
  [[nodiscard]] std::string kin(const std::string& knob) const;

  /// What a plan's choices say of each of the stages that have knobs, and back again.
  [[nodiscard]] cache::StageChoices by_stage(const Plan& plan, const Choices& choices) const;
  [[nodiscard]] Choices for_program(const cache::StageChoices& known) const;

 private:
  std::vector<std::string> stages_;
  /// For each stage, the first that is like it.
  std::vector<std::size_t> firsts_;
};

}  // namespace kiln::tuner
