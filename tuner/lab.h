// Where candidates are compiled, timed and checked.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/measure.h"

namespace kiln::tuner {

/// A request passed its time limit.
class Timeout : public std::runtime_error {
 public:
  explicit Timeout(Seconds limit);
};

inline constexpr Seconds kNoLimit = Seconds::max();

/// It serves one problem. A request that fails throws Timeout or Error, with ErrorCode::internal
/// for a crash or a wrong answer, and leaves the lab usable.
class Lab {
 public:
  virtual ~Lab() = default;

  /// The object code for a complete schedule's text.
  virtual std::string compile(const std::string& schedule, Seconds limit) = 0;

  /// Makes the data, and checks the default's answer, which verify() then compares others with.
  /// It comes before any race() or verify().
  virtual void adopt(std::string_view default_object) = 0;

  /// The seconds of one call of each, as tuner::race() finds them.
  virtual std::vector<double> race(const std::vector<std::string_view>& objects,
                                   const RaceOptions& options, Seconds limit) = 0;

  /// Throws if the answer is wrong, and returns false if it could not be shown to be right.
  virtual bool verify(std::string_view object, Seconds limit) = 0;

  /// The clock that budgets are kept by.
  virtual Seconds now() = 0;
};

}  // namespace kiln::tuner
