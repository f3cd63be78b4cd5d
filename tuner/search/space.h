// What is searched, and the part of a search that picks what to try.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "planner/planner.h"

namespace kiln::tuner {

using planner::Choices;
using planner::Knob;
using planner::Plan;

struct Space {
  /// No choices give the default. It may throw ErrorCode::schedule for choices that do not go
  /// together.
  std::function<Plan(const Choices&)> plan;
  /// The plan with a complete schedule's text.
  std::function<Plan(const std::string&)> replan;
  /// From a knob's name to one that it shares with the same knob of equal stages.
  std::function<std::string(const std::string&)> kin = std::identity();
};

/// It knows knobs, and nothing of what they mean.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// Tells how a candidate did: its time over the default's, or 0 if it failed. The default comes
  /// first. `knobs` are its plan's, and are empty for a trial of an earlier run.
  virtual void observe(const Choices& choices, const std::vector<Knob>& knobs, double time) = 0;

  /// What to try next, without waiting to hear of the last. It may lead to a schedule that was
  /// tried before. Nothing if it found nothing new this time.
  virtual std::optional<Choices> next() = 0;
};

}  // namespace kiln::tuner
