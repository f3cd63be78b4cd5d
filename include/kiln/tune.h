/// @file
/// Searching for the fastest schedule.
///
///     TuneResult best = tune(layer, Device::cpu(), {.sizes = {{M, 512}}, .budget = 10s});
///     Kernel kernel = compile(layer, Device::cpu(), {.sizes = {{M, 512}}});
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

/// A part of a large program, such as an attention block. It stands for all the steps of the
/// program that are equal to it, which are tuned as one.
struct TunePart {
  /// The names of the results of its first step.
  std::string name;
  /// The number of its steps in a call. Those that run when constants are bound are not tuned, and
  /// do not count.
  int count = 1;
  /// The number of its trials, with those of earlier runs.
  int trials = 0;
  /// The time of one step with the default schedule, or 0 until that has been timed.
  double default_seconds = 0;
  /// The time of one step with the best schedule.
  double best_seconds = 0;
};

/// What TuneOptions::progress is told after each trial.
struct TuneProgress {
  /// The time since this run of the search began.
  std::chrono::duration<double> elapsed = {};
  /// The number of trials so far, with those of earlier runs of this search.
  int trials = 0;
  /// The time of one call with the default schedule, or 0 until that has been timed.
  double default_seconds = 0;
  /// The time of one call with the best schedule so far, or 0 until one has been timed.
  double best_seconds = 0;
  /// The complete schedule that this trial tried.
  Schedule candidate = {};
  /// The parts of a large program, whose times add up to those above. Empty for a small one.
  std::vector<TunePart> parts = {};
  /// The place in `parts` of the one that this trial changed, or -1 for a small program.
  int part = -1;
};

/// Options of tune(). The fields that CompileOptions has too mean the same here, and compile()
/// finds the winner and its machine code when it is given the same values.
struct TuneOptions {
  /// Sizes that are constants of the kernel. The others are read at each call.
  Sizes sizes = {};
  /// The values to tune with, of the other sizes. Every size needs a value: from `sizes`, from
  /// here, from `inputs` or from its declaration.
  Sizes typical_sizes = {};
  /// How long to search. It is kept to within a tenth, though the default schedule gets 20 s to
  /// compile and 5 s to run.
  std::chrono::duration<double> budget = std::chrono::seconds(10);
  /// A partial schedule. The search keeps to it, and chooses among its one_of() values.
  Schedule schedule = {};
  /// The number of threads, as in CompileOptions::threads.
  int threads = 0;
  /// Where the trials and the winner are stored.
  CacheOptions cache = {};
  /// The arguments whose rows need not be adjacent, as in CompileOptions::strided.
  std::vector<TensorName> strided = {};
  /// The instruction set, as in CompileOptions::target.
  std::string target = {};
  /// Lets tensor cores round f32 to TF32, as in CompileOptions::tf32.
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
  /// Gives up IEEE 754's bits for speed, as in CompileOptions::fast_math.
  bool fast_math = false;
  /// Asked several times a second on the tuning thread, during a trial too. Returning true ends the
  /// search as `progress` can, without waiting for the trial.
  std::function<bool()> interrupted = {};
  /// As in CompileOptions::max_variants. Unless it is 0, the search times the variant that a call
  /// with these sizes runs.
  int max_variants = 16;
};

/// A candidate that crashed, hung or gave a wrong answer. That is a fault of Kiln's own.
struct TuneFault {
  /// The candidate's schedule.
  Schedule schedule;
  /// What went wrong.
  std::string message;
};

/// What tune() found.
struct TuneResult {
  /// The winner, as a complete schedule. It is the default unless another beat that in a final
  /// timing, side by side.
  Schedule schedule;
  /// The number of candidates that were tried, in all runs of this search.
  int trials = 0;
  /// The time of one call with the default schedule.
  double default_seconds = 0;
  /// The time of one call with the winner.
  double best_seconds = 0;
  /// Whether the cache had the winner already, so that nothing was searched.
  bool from_cache = false;
  /// The candidates that crashed, hung or gave a wrong answer.
  std::vector<TuneFault> faults = {};
  /// Those of `trials` that earlier runs had stored, and that were not repeated.
  int resumed_trials = 0;
  /// The parts of a large program. Empty if the winner is that of one kernel.
  std::vector<TunePart> parts = {};
};

/// Searches for the program's fastest schedule. It times candidates in a separate process, checks
/// their answers, and leaves the winner in the cache. Each trial is stored as it ends, so a later
/// run goes on from there, even after a kill. A new search starts from the winners for the nearest
/// sizes.
///
/// A large program is tuned by parts. Their winners are stored only once the whole has been timed
/// with them, and is faster.
///
/// With a frozen cache nothing is searched. The result is the cache's winner, whatever the budget,
/// or else the schedule that compile() would use, with no trials and no times.
KILN_API TuneResult tune(const Program& program, Device device = Device::cpu(),
                         const TuneOptions& options = {});

}  // namespace kiln
