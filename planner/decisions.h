// The append-only log that the planner's passes share: the knobs that they offer the tuner, and
// their reasons for explain().
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::planner {

/// A decision that planning took and could have taken otherwise, a user's `one_of` included.
struct Knob {
  /// Stable among the plans of one problem, though a knob may exist only in some of them.
  std::string name;
  /// At least two, the most promising first.
  std::vector<std::int64_t> options;
  std::int64_t chosen = 0;
};

/// Values for some knobs, by name. The others are derived from them. A value that is no longer
/// among its knob's options is ignored.
using Choices = std::map<std::string, std::int64_t>;

/// Why a stage was not inlined, or stayed out of a group that reads it.
struct Reason {
  enum class Kind : std::uint8_t {
    recomputed,  ///< Inlining would compute each element `ratio` times.
    placed,      ///< The schedule says where it goes.
    scatter,     ///< It is a scatter, or the base of one.
    read_by_scatter,
    embedded,        ///< It is padding, or lies inside the padding that `other` is.
    needed_sooner,   ///< By stage `other`.
    full,            ///< The group has as many members as it may.
    own_loops,       ///< The schedule gives it threads or members of its own.
    hosts_loops,     ///< The schedule gives the group's root loops that leave it no place.
    no_blocks,       ///< No blocks of the root cover it exactly once.
    slower,          ///< By the model, the two would take `ratio` times as long together.
    sort,            ///< It or the root is a sort, which this device runs by itself.
    too_little_gain  ///< Not enough for the root's reduction to give up its own blocks.
  };
  int stage;
  Kind kind;
  /// The root of that group, unless the kind says otherwise.
  int other = -1;
  double ratio = 0;
};

class DecisionLog {
 public:
  explicit DecisionLog(Choices choices = {}) : choices_(std::move(choices)) {}

  /// The first option, unless the tuner has picked another. Repeated options count once.
  std::int64_t choose(int stage, std::string_view what, const std::vector<std::int64_t>& options);
  bool decide(int stage, std::string_view what, bool preferred) {
    return choose(stage, what, {preferred ? 1 : 0, preferred ? 0 : 1}) == 1;
  }
  /// Whether the tuner has picked anything for this decision.
  [[nodiscard]] bool is_chosen(int stage, std::string_view what) const;
  void note(const Reason& reason) { reasons_.push_back(reason); }

  [[nodiscard]] const std::vector<Knob>& knobs() const { return knobs_; }
  [[nodiscard]] const std::vector<Reason>& reasons() const { return reasons_; }

 private:
  Choices choices_;
  std::vector<Knob> knobs_;
  std::vector<Reason> reasons_;
};

}  // namespace kiln::planner
