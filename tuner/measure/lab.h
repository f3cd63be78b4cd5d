// Where candidates are compiled, timed and checked.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/measure/failure.h"
#include "tuner/measure/measure.h"

namespace kiln::tuner {

inline constexpr Seconds kNoLimit = Seconds::max();

struct Limit {
  /// A candidate that takes longer has hung.
  Seconds patience = kNoLimit;
  /// What the budget allows, a new worker's start included. Passing it is nobody's fault.
  Seconds left = kNoLimit;
};

using Interrupted = std::function<bool()>;

struct Compiled {
  int ticket = 0;
  std::string object;
  std::optional<Failure> failure = {};
};

/// A candidate's try at the best so far. Both are object code.
struct Bout {
  std::string_view leader;
  double leader_seconds = 0;
  std::string_view challenger;
  Limit limit = {};
};

struct Verdict {
  Outcome outcome = Outcome::timed;
  /// The challenger's time over the leader's, or 0 if it has none.
  double ratio = 0;
  std::string message = {};
  /// How long it took to check the answer, if that was done.
  Seconds checking = {};
};

/// It serves one problem, and compiles nothing on a machine while it times there. A request that
/// fails throws Failure, and leaves the lab usable.
class Lab {
 public:
  virtual ~Lab() = default;

  /// How many candidates it can compile at once, and how many it can time.
  [[nodiscard]] virtual int compilers() const = 0;
  [[nodiscard]] virtual int benches() const { return 1; }

  /// Queues a complete schedule's text to be compiled.
  virtual void submit(int ticket, const std::string& schedule) = 0;

  /// Waits until any of those is done. Returns none only if none is queued, or the time is up.
  virtual std::vector<Compiled> collect(Limit limit) = 0;

  /// Makes the data, and checks the default's answer, which verify() then compares others with. It
  /// comes before all below. Returns a rough time for one call, or 0 if it has none.
  virtual Seconds adopt(std::string_view default_object, Limit limit) = 0;

  /// The seconds of one call of each, as tuner::race() finds them.
  virtual std::vector<double> race(const std::vector<std::string_view>& objects,
                                   const RaceOptions& options, Limit limit) = 0;

  /// Throws if the answer is wrong, and returns false if it could not be shown to be right.
  virtual bool verify(std::string_view object, Limit limit) = 0;

  /// Holds up to benches() bouts, and tells each verdict as it comes, with the bout's place.
  using Announce = std::function<void(std::size_t, const Verdict&)>;
  virtual void judge(std::span<const Bout> bouts, const Announce& announce);

  /// The clock that budgets are kept by.
  virtual Seconds now() { return steady_now(); }

  /// From now on it asks this while it waits. Once that holds, its time is up whatever the limit.
  virtual void watch(const Interrupted& /*interrupted*/) {}
};

/// Calls this long average out the machine's noise by themselves, and are timed alone.
inline constexpr Seconds kLongCall = std::chrono::milliseconds(100);

/// Times the two side by side, and checks the challenger's answer if it is the faster.
Verdict hold(Lab& lab, const Bout& bout);

}  // namespace kiln::tuner
