// The private side of the public types that make up a Schedule.
#pragma once

#include <kiln/schedule.h>

#include <cstdint>
#include <string>

#include "schedules/directives.h"

namespace kiln::schedules {

struct Access {
  /// `place` begins the error if `value` is out of range, or `options` is empty.
  static Choice choice(std::int64_t value, const std::string& place);
  static Choice choice(const std::vector<Choice>& options, const std::string& place);
  static const Number& number(const Choice& choice) { return choice.values_; }

  static AxisName name(const Axis& axis) { return {axis.name_, axis.position_}; }

  static TensorName tensor(const StageName& name, std::string place);
  static StageName name(const TensorName& tensor) {
    return {tensor.name_, tensor.number_, tensor.identity_};
  }
  static const std::string& place(const TensorName& tensor) { return tensor.place_; }

  /// Null for a schedule that was never changed.
  static const Directives* directives(const Schedule& schedule) {
    return schedule.directives_.get();
  }
  static Schedule schedule(Directives directives);

  /// What has been said about the stage, to be changed. No other Schedule sees the change.
  static StageDirectives& edit(const StageSchedule& stage);
};

/// The number in the first line of the text form. Text with no parts is written as version 1, which
/// every release reads.
inline constexpr int kTextVersion = 2;

/// As the text form spells them.
std::string spelling(const StageName& stage);
std::string spelling(const AxisName& axis);

}  // namespace kiln::schedules
