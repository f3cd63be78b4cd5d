// A kernel's profile: all the counts and measurements of an explanation. The public handle exposes
// the main ones, and the reports show the rest.
#pragma once

#include <kiln/explain.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codegen/kernel_usage.h"
#include "explain/roofline/model.h"

namespace kiln::analysis {

struct Traffic {
  std::string tensor;
  double bytes = 0;
};

/// A group's place under the roofline: the least time that the ceilings allow, and which ones set
/// it.
struct Roof {
  double seconds = 0;
  /// The ceiling that takes most of it. A schedule that adds work may be bound by another.
  Bound bound = Bound::compute;
  /// The names of the ceilings that apply.
  std::string peak = {};
  std::string level = {};
};

struct GroupProfile : Explanation::Group {
  std::vector<Traffic> reads = {};
  std::vector<Traffic> writes = {};
  /// What the schedule adds to the least work.
  double repeated_operations = 0;
  double packed_bytes = 0;
  /// The tensors whose combiners are not known to be associative, and so run in order.
  std::vector<std::string> in_order = {};
  /// Those that a call launches for it on a GPU.
  std::vector<codegen::KernelUsage> kernels = {};
  /// Only with a verdict.
  Roof roof = {};
};

/// One candidate of a search by tune().
struct TrialRecord {
  /// When it ended, since the search began.
  double elapsed_seconds = 0;
  /// Of one call; 0 if it has no time.
  double seconds = 0;
  /// Empty unless it crashed, hung or gave a wrong answer.
  std::string fault = {};
};

/// A part of a large program, or all of a small one. Most fields are as in Explanation::Part.
struct PartProfile {
  std::string name;
  std::string fingerprint;
  int count = 1;
  /// It runs when the constants are bound. Any other with a count of 0 is in a loop with no steps.
  bool is_constant = false;
  ScheduleOrigin origin = ScheduleOrigin::automatic;
  std::optional<double> seconds;
  double share = 0;
  /// Its groups, among those of the profile.
  std::size_t first_group = 0;
  std::size_t group_count = 0;
  /// A GPU's kernels, those of binding too.
  std::vector<codegen::KernelUsage> kernels;
  /// The search that the cache holds for its schedule, in order. The first is the default.
  std::vector<TrialRecord> history;
};

/// An `iterate`, by its first result.
struct LoopProfile {
  std::string name;
  std::string index;
  /// The most that it takes, and those of a block, where 0 stands for all.
  std::int64_t steps = 0;
  std::int64_t block = 1;
  bool has_until = false;
  bool is_in_registers = false;
};

struct Profile {
  /// The model of the chip, and the instruction set in use.
  std::string chip;
  bool fast_math = false;
  bool is_gpu = false;
  /// If not, `parts` has one entry, which has no name.
  bool is_parted = false;
  std::vector<PartProfile> parts;
  std::vector<LoopProfile> loops;
  /// Those of each part in turn.
  std::vector<GroupProfile> groups;

  /// Either these two, or the reason why not.
  std::optional<double> seconds;
  std::optional<Ceilings> ceilings;
  std::string why_unmeasured;
  /// The part of the threads' time that other work took, just before or after the measuring.
  double busy_share = 0;

  [[nodiscard]] bool is_busy() const { return busy_share >= 0.2; }
  [[nodiscard]] std::span<const GroupProfile> groups_of(const PartProfile& part) const {
    return std::span(groups).subspan(part.first_group, part.group_count);
  }
};

/// It lasts as long as the explanation does.
const Profile& profile_of(const Explanation& explanation);

}  // namespace kiln::analysis
