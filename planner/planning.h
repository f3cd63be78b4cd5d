// The state of planning, and its passes. Each pass follows what the schedule says, and decides the
// rest through choose(), which is all that the tuner sees of it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// What the schedule says about one stage, with numbers for names and each `one_of` settled.
struct Wish {
  /// Those said about the stage itself. Nothing if it is not mentioned.
  std::optional<schedules::StageDirectives> said;
  std::optional<schedules::Placement::Kind> placement;
  int consumer = -1;
  /// The schedule gives it loops, or counts on its being stored or having loops.
  bool keep = false;

  // The rest is filled in by bind_loops(), for each stage that has loops, from all merged into it.
  /// For each axis; empty or 0 where open.
  std::vector<std::vector<std::int64_t>> blocks;
  std::vector<int> tile;
  std::vector<int> unroll;
  std::vector<int> order;
  std::optional<std::vector<int>> parallel;
  std::optional<int> vector_axis;
  int split_axis = -1;
  std::int64_t parts = 0;
  /// With tensors by number and axes by position, as is `at`, which is a loop of `consumer`.
  std::vector<schedules::Staging> stagings;
  std::optional<schedules::LoopName> at;
};

/// Why a stage stayed out of the last group that reads it. Only explain() looks at this.
struct Obstacle {
  enum class Kind : std::uint8_t {
    none,
    placed,   ///< The schedule says where it goes.
    scatter,  ///< It is a scatter, or the base of one.
    read_by_scatter,
    needed_sooner,   ///< By stage `other`.
    full,            ///< The group has as many members as it may.
    own_loops,       ///< The schedule gives it threads or members of its own.
    hosts_loops,     ///< The schedule gives the group's root loops that leave it no place.
    no_blocks,       ///< No blocks of the root cover it exactly once.
    slower,          ///< By the model, the two would take `ratio` times as long together.
    too_little_gain  ///< Not enough for the root's reduction to give up its own blocks.
  };
  Kind kind = Kind::none;
  /// The root of that group, unless the kind says otherwise.
  int other = -1;
  double ratio = 0;
};

class Planning : public ScheduledGraph {
 public:
  Planning(const Problem& problem, const Choices& choices);

  std::vector<Wish> wishes;
  /// For a merged stage: its host's axis for each of its own.
  std::vector<std::vector<int>> merged_axes;
  std::vector<Knob> knobs;
  /// By stage, for explain(). The second is how often inlining would compute each element.
  std::map<int, Obstacle> obstacles;
  std::map<int, double> repeats_if_inlined;

  /// The first option, unless the tuner has picked another. Repeated options count once.
  std::int64_t choose(int stage, std::string_view what, std::vector<std::int64_t> options);
  bool decide(int stage, std::string_view what, bool preferred) {
    return choose(stage, what, {preferred ? 1 : 0, preferred ? 0 : 1}) == 1;
  }

  /// Whether the tuner has picked anything for this decision.
  [[nodiscard]] bool is_chosen(int stage, std::string_view what) const;

  /// Throws ErrorCode::schedule, with the place where the stage is mentioned.
  [[noreturn]] void refuse(int stage, std::string_view why) const;
  [[nodiscard]] const std::string& name(int stage) const { return graph.tensors[stage].name; }

  /// For each stage, those with loops of their own that need it, in order.
  [[nodiscard]] std::vector<std::vector<int>> consumers() const;

 private:
  const Choices& choices_;
};

/// Finds the stages that the directives name.
void bind_stages(Planning& planning, const schedules::Directives& directives);
/// Puts cheap or singly used expressions where they are read.
void inline_stages(Planning& planning);
/// Gives one loop nest to a reduction and its epilogue, and to stages that read the same data.
void merge_stages(Planning& planning);
/// Finds the axes that the directives name.
void bind_loops(Planning& planning);
/// Decides which stages run inside the blocks of another, and arranges each group's loops.
void form_groups(Planning& planning);
/// All of the passes above, in order.
void decide_groups(Planning& planning, const schedules::Directives& partial);
/// Gives a stage of its own to each operand that is worth copying into a better layout.
void stage_operands(Planning& planning);
/// The decisions as directives, by number or by name.
schedules::Directives describe(const Planning& planning, bool by_name);

}  // namespace kiln::planner
