// Searching for the fastest schedule.
//
//   TuneResult best = tune(layer, Device::cpu(), {.sizes = {{M, 512}}, .budget = 10s});
//   Kernel kernel = compile(layer, Device::cpu(), {.sizes = {{M, 512}}});
#pragma once

#include <kiln/buffer.h>
#include <kiln/device.h>
#include <kiln/export.h>
#include <kiln/kernel.h>
#include <kiln/schedule.h>

#include <chrono>
#include <functional>
#include <string>
#include <vector>

namespace kiln {

struct TuneProgress {
  std::chrono::duration<double> elapsed = {};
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
  /// Kept to within a tenth, or one trial.
  std::chrono::duration<double> budget = std::chrono::seconds(10);
  /// The search keeps to it, and chooses among its one_of() values.
  Schedule schedule = {};
  /// Every size needs a value: from `sizes`, from here, from `inputs` or from its declaration.
  Sizes typical_sizes = {};
  int threads = 0;
  CacheOptions cache = {};
  std::vector<TensorName> strided = {};
  std::string target = {};
  /// All the inputs, as an example to time and check with. They are copied, and never written.
  /// They are all on the host, or all on the device. Without them the data is random.
  std::vector<Buffer> inputs = {};
  /// Searches even if the cache has the winner of a search at least as long as `budget`.
  bool retune = false;
  /// Called on the tuning thread, after each trial. Returning false ends the search early.
  std::function<bool(const TuneProgress&)> progress = {};
  bool tf32 = false;
};

/// A candidate that crashed, hung or gave a wrong answer. That is a fault of Kiln's own.
struct TuneFault {
  Schedule schedule;
  std::string message;
};

struct TuneResult {
  /// Complete. It is the default unless another beat that in a final timing, side by side.
  Schedule schedule;
  /// The candidates that were timed, and the time of one call. With `from_cache`, these are the
  /// figures of the search that found the winner.
  int trials = 0;
  double default_seconds = 0;
  double best_seconds = 0;
  /// Whether the cache had the winner already, so that nothing was searched.
  bool from_cache = false;
  std::vector<TuneFault> faults = {};
};

/// Times candidate schedules in a separate process, checks their answers, and leaves the winner in
/// the cache. A search goes on from the cache's winner for these sizes, or for near ones.
KILN_API TuneResult tune(const Program& program, Device device = Device::cpu(),
                         const TuneOptions& options = {});

}  // namespace kiln
