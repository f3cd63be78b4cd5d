// The decisions that depend on the kind of machine. cpu/ and gpu/ each make them in their own way,
// and the rest of the planner never asks which it has.
#pragma once

#include "planner/group.h"
#include "planner/operands.h"
#include "planner/scheduled_graph.h"

namespace kiln::planner {

/// An operand that could be packed, and what packing it in each block would be like.
struct PackingSite {
  int stage;
  Operand operand;
  /// Its place among the stage's operands.
  int number;
  /// The part of the stage that one copy would serve.
  Widths reuse;
  /// Whether it is whole before the group runs, so that it could instead be packed once.
  bool is_whole;
};

/// How a packed copy lies in memory.
struct CopyLayout {
  /// The consumer's axes that are the copy's dimensions, outermost first.
  std::vector<int> axes;
  /// As in LoopNest.
  int panel_width = 0;
  int panel_depth = 0;
  /// What that requires of the copy's own loops, as in StageConstraints.
  std::optional<int> vector_axis = {};
  int vector_tile = 0;
  std::vector<int> order = {};
};

class DevicePlanner {
 public:
  virtual ~DevicePlanner() = default;

  // The graph.

  /// Rewrites sums of small integers for the instructions that take several terms in one lane.
  [[nodiscard]] virtual Graph pack_lanes(Graph graph) const { return graph; }
  /// Whether a scatter can be split into parts that each update a copy of its tensor.
  [[nodiscard]] virtual bool splits_scatters() const = 0;

  // Groups.

  /// Whether a sort can run in the blocks of a group, beside other stages.
  [[nodiscard]] virtual bool fuses_sorts() const { return true; }
  /// The group's time under the best blocks that its constraints allow. Infinite if there are none.
  [[nodiscard]] virtual double estimate_cycles(const Group& group) const = 0;
  /// Whether the root's sums should advance with their maximum in one pass, as an online softmax.
  [[nodiscard]] virtual bool prefers_online(const Group& root) const = 0;
  /// Completes the loop nests, but for the members' depths. Their blocks start as constrained.
  [[nodiscard]] virtual Group arrange_loops(Group group, DecisionLog& log) const = 0;

  // Operands.

  [[nodiscard]] virtual std::vector<Operand> operands_of(const Group& group, int stage) const = 0;
  [[nodiscard]] virtual schedules::Staging::Kind choose_packing(const Group& group,
                                                                const PackingSite& site,
                                                                DecisionLog& log) const = 0;
  /// `usual` has the operand's axes as the stage's loops are nested, and nothing else.
  [[nodiscard]] virtual CopyLayout lay_out_copy(const Group& /*group*/, const PackingSite& /*site*/,
                                                schedules::Staging::Kind /*kind*/,
                                                CopyLayout usual) const {
    return usual;
  }
  /// The width of the panels in which constants of this type are kept, whatever reads them, or 0
  /// if they stay in rows.
  [[nodiscard]] virtual int constant_panel_width(DType /*type*/) const { return 0; }
  /// The register tile of a member that copies `widths` in each block.
  [[nodiscard]] virtual LoopNest tile_copy(Group group, int copy, const Widths& widths,
                                           DecisionLog& log) const = 0;

  // Results.

  /// LoopNest::past_cache for the root.
  [[nodiscard]] virtual std::optional<bool> choose_past_cache(const Group& /*group*/,
                                                              DecisionLog& /*log*/) const {
    return std::nullopt;
  }
  /// Whether the stage's f32 sums are kept in f64 from one block to the next.
  [[nodiscard]] virtual bool widens_sums(const Group& /*group*/, int /*stage*/) const {
    return false;
  }

  // Instructions.

  /// The stage's loop nest with the matrix instruction and the pipeline that its tile and unrolling
  /// stand for. Its terms and operands are final by now, so a back end has only to follow.
  [[nodiscard]] virtual LoopNest tensorize(const ScheduledGraph& scheduled, int stage) const = 0;
};

/// Starts each loop nest from its constraints, refuses those that no machine could follow, and
/// lets `device` complete them.
Group arrange_loops(Group group, const DevicePlanner& device, DecisionLog& log);

}  // namespace kiln::planner
