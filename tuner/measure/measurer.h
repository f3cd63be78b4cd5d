// The measurer: the interface through which a search compiles, times and verifies candidates.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/device.h>
#include <memory>
#include "tuner/measure/comparison.h"
#include "tuner/measure/failure.h"
#include "tuner/measure/interleave.h"
#include "tuner/measure/task.h"

namespace kiln::tuner {

struct CompileResult {
  int ticket = 0;
  std::string object;
  std::optional<Failure> failure = {};
};

/// A whole program's code: an object for each part, or else one for all of it as one kernel.
struct WholeCode {
  std::vector<std::string_view> parts = {};
  std::string_view one_kernel = {};

  bool operator==(const WholeCode&) const = default;
};

void put_wholes(Message& message, std::span<const WholeCode> wholes);
/// They point into the message.
std::vector<WholeCode> take_wholes(Message& message);

/// It serves one task, and compiles nothing on a machine while it times there. A request that fails
/// throws Failure, and leaves the measurer usable. A `part` is a place in Task::parts.
class Measurer {
 public:
  virtual ~Measurer() = default;

  /// How many candidates it can compile at once, and how many it can time.
  [[nodiscard]] virtual int compile_slots() const = 0;
  [[nodiscard]] virtual int timing_slots() const { return 1; }

  /// Queues a complete schedule's text to be compiled.
  virtual void submit(int ticket, int part, const std::string& schedule) = 0;

  /// Waits until a queued compile is done. Returns none only if none is queued, or the time is up.
  virtual std::vector<CompileResult> collect(Timeouts timeouts) = 0;

  /// Makes a large program's inputs, and runs it with the default of each part, which gives the
  /// parts their inputs. For such a program it must precede the calls below. Returns how long
  /// that took, without starting the worker and sending it the examples.
  virtual Seconds prepare_whole(const std::vector<std::string_view>& defaults,
                                Timeouts timeouts) = 0;

  /// As time_interleaved(), for a large program.
  virtual std::vector<double> time_wholes(std::span<const WholeCode> wholes,
                                          const InterleaveOptions& options, Timeouts timeouts) = 0;

  /// Makes the inputs, and checks the default's answer, which verify() then compares others with.
  /// It must precede the calls below. Returns a rough time for one call, or 0 if it has none.
  virtual Seconds prepare(int part, std::string_view default_object, Timeouts timeouts) = 0;

  /// The seconds of one call of each, as tuner::time_interleaved() finds them.
  virtual std::vector<double> time_interleaved(int part,
                                               const std::vector<std::string_view>& objects,
                                               const InterleaveOptions& options,
                                               Timeouts timeouts) = 0;

  /// Throws if the answer is wrong, and returns false if it could not be shown to be right.
  virtual bool verify(int part, std::string_view object, Timeouts timeouts) = 0;

  /// Runs up to timing_slots() comparisons at once, and reports each result as it comes, with the
  /// comparison's index.
  using OnResult = std::function<void(std::size_t, const ComparisonResult&)>;
  virtual void compare_all(std::span<const Comparison> comparisons, const OnResult& on_result);

  /// The clock that budgets are kept by.
  virtual Seconds now() { return steady_now(); }

  /// From now on it polls this while it waits. Once that is true, every wait ends as if the budget
  /// had run out.
  virtual void watch(const Interrupted& /*interrupted*/) {}
};

using MeasurerFactory = std::function<std::unique_ptr<Measurer>(Task, Device)>;

}  // namespace kiln::tuner
