// What the cache keeps. To the cache it is all text and numbers.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::cache {

/// Values of the planner's knobs, by name. No name has a line break.
using Choices = std::map<std::string, std::int64_t>;

/// What a tuning result is good for. It is loose, so that results outlive upgrades of Kiln.
struct TuningKey {
  /// Of the computation, free of names.
  std::string fingerprint;
  /// One for each of the program's sizes, in their canonical order.
  std::vector<std::int64_t> sizes;
  /// The caller's own spelling of the arguments' layouts. Empty if all are dense.
  std::string layouts;
  /// The kind of device, such as "cpu".
  std::string device;
  /// The chip's model and the instruction set in use.
  std::string chip;
  int threads = 1;
  /// The partial schedule that the search kept to, free of names. Empty if there was none.
  std::string partial = {};

  friend auto operator<=>(const TuningKey&, const TuningKey&) = default;
};

struct Tuning {
  TuningKey key;
  /// It passed its checksum, but may come from another Kiln: validate it.
  std::string schedule;
  /// Those that led to the schedule. Another Kiln may have other knobs, so they are only hints.
  Choices choices = {};
  double best_seconds = 0;
  double default_seconds = 0;
  /// Over all the runs of the search.
  std::int64_t trials = 0;
  double search_seconds = 0;
  /// Whether the calls were timed with cold caches.
  bool cold = false;
  /// For people who list the cache, such as "Y (M=512, K=768)". It plays no part in lookups.
  std::string label;
  /// In seconds since 1970. `put_tuning` sets it.
  std::int64_t saved_at = 0;
};

/// How a trial ended. The file holds the names, not the numbers.
enum class Outcome : std::uint8_t {
  incumbent,    ///< Verified and the best so far, as the default is. Stored as "leader".
  timed,        ///< It did not beat the best so far.
  unconfirmed,  ///< It was faster, but its answer could not be shown to be right.
  duplicate,    ///< Its code was an earlier trial's, and it has that one's time.
  skipped,      ///< It needs more memory, or more of the device, than there is.
  unfinished,   ///< It was far slower than others, and the budget ran out.
  crashed,      ///< This and the two below are faults of Kiln's.
  hung,
  wrong,
};

std::string_view to_string(Outcome outcome);
inline bool is_fault(Outcome outcome) { return outcome >= Outcome::crashed; }

struct Trial {
  /// Its place in the search, from 1, which is the default. `add_trial` sets it.
  std::int64_t number = 0;
  /// Complete, by canonical numbers.
  std::string schedule;
  Choices choices = {};
  /// A hash of its object code, or 0 if it has none.
  std::uint64_t code = 0;
  Outcome outcome = Outcome::timed;
  /// Of one call, on the scale of the default's trial however the machine's speed has drifted
  /// since. 0 if it has no time.
  double seconds = 0;
  /// When it ended, counted over all the runs of the search.
  double elapsed_seconds = 0;
  /// Why it failed or was skipped.
  std::string message = {};

  friend bool operator==(const Trial&, const Trial&) = default;
};

/// The choices that won for stages of programs, by a name-free hash of each stage and its machine.
using StageChoices = std::map<std::string, Choices>;

/// All that object code depends on. It is in parts so that a miss can be explained.
struct BinaryKey {
  std::string fingerprint;
  /// The value of each size, and whether it is a constant.
  std::string sizes = {};
  std::string layouts = {};
  int threads = 1;
  /// With its features, and the version of LLVM or NVRTC.
  std::string target = {};
  /// Kiln's own.
  std::string build = {};
  std::string schedule = {};

  friend bool operator==(const BinaryKey&, const BinaryKey&) = default;
};

/// Every part, a line each.
std::string to_text(const BinaryKey& key);

/// Object code, without its bytes.
struct Binary {
  BinaryKey key;
  /// As in Tuning.
  std::string label = {};
  std::int64_t bytes = 0;
};

}  // namespace kiln::cache
