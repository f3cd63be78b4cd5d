// Searching for the fastest schedule.
//
//   TuneResult best = tune(layer, Device::cpu(), {.sizes = {{M, 512}}, .budget = 10s});
//   Kernel kernel = compile(layer, Device::cpu(), {.sizes = {{M, 512}}});
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>
#include <kiln/kernel.h>
#include <kiln/schedule.h>
#include <kiln/visibility.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <vector>

namespace kiln {

struct TuneProgress {
  std::chrono::duration<double> elapsed = {};
  /// With those of earlier runs of this search.
  int trials = 0;
  /// For one call; 0 until the first has been timed.
  double default_seconds = 0;
  double best_seconds = 0;
  /// The complete schedule that this trial tried.
  Schedule candidate = {};
};

/// The fields that CompileOptions has too mean the same here, and compile() finds the winner and
/// its machine code when it is given the same values.
struct TuneOptions {
  Sizes sizes = {};
  /// Every size needs a value: from `sizes`, from here, from `inputs` or from its declaration.
  Sizes typical_sizes = {};
  /// Kept to within a tenth, though the default schedule gets 20 s to compile and 5 s to run.
  std::chrono::duration<double> budget = std::chrono::seconds(10);
  /// The search keeps to it, and chooses among its one_of() values.
  Schedule schedule = {};
  int threads = 0;
  CacheOptions cache = {};
  std::vector<TensorName> strided = {};
  std::string target = {};
  bool tf32 = false;
  /// All the inputs, as an example to time and check with. They are copied, and never written.
  /// They are all on the host, or all on the device. Without them the data is random.
  std::vector<Buffer> inputs = {};
  /// Starts afresh: it times again what earlier runs have timed, and searches even if they have
  /// taken as long as `budget`.
  bool retune = false;
  /// Called on the tuning thread, after each trial. Returning false ends the search early, with
  /// the best so far. So does an exception, which tune() passes on once the winner is stored.
  std::function<bool(const TuneProgress&)> progress = {};
  /// Empties the device's caches before each timed call, as the rest of a large model would.
  bool cold_caches = false;
  /// The bytes of the host's memory that a worker may use, its copy of the data included. A
  /// candidate that needs more is skipped. 0 is three quarters of the machine's.
  std::size_t memory_limit = 0;
  bool fast_math = false;
  /// Asked several times a second on the tuning thread, during a trial too. Returning true ends the
  /// search as `progress` can, without waiting for the trial.
  std::function<bool()> interrupted = {};
};

/// A candidate that crashed, hung or gave a wrong answer. That is a fault of Kiln's own.
struct TuneFault {
  Schedule schedule;
  std::string message;
};

struct TuneResult {
  /// Complete. It is the default unless another beat that in a final timing, side by side.
  Schedule schedule;
  /// The candidates that were tried, in all runs of this search, and the time of one call.
  int trials = 0;
  double default_seconds = 0;
  double best_seconds = 0;
  /// Whether the cache had the winner already, so that nothing was searched.
  bool from_cache = false;
  std::vector<TuneFault> faults = {};
  /// Those of `trials` that earlier runs had stored, and that were not repeated.
  int resumed_trials = 0;
};

/// Times candidate schedules in a separate process, checks their answers, and leaves the winner in
/// the cache. Each trial is stored as it ends, so a later run goes on from there, even after a
/// kill. A new search starts from the winners for the nearest sizes.
///
/// With a frozen cache nothing is searched. The result is the cache's winner, whatever the budget,
/// or else the schedule that compile() would use, with no trials and no times.
KILN_API TuneResult tune(const Program& program, Device device = Device::cpu(),
                         const TuneOptions& options = {});

}  // namespace kiln
