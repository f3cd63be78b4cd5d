// Buffer assignment: which buffer holds each tensor, and how it is laid out there.
#pragma once

#include <map>

#include "planner/embeddings.h"
#include "planner/scheduled_graph.h"
#include "targets/execution_model.h"
#include "tile/view.h"

namespace kiln::lowering {

using ir::Expr;
using ir::Op;
using tile::View;

/// A range for each axis or dimension.
using Box = std::vector<ir::Range>;

class Storage {
 public:
  /// Gives a buffer to each tensor that is whole in memory.
  Storage(const planner::ScheduledGraph& scheduled, tile::Module& module);

  /// A new buffer for `box` of something whose dimensions are `shape`, arranged as `view` says.
  View allocate(std::string name, DType type, tile::Space space, std::span<const Expr> shape,
                const Box& box, const ir::Facts& facts, View view);
  /// A new buffer for a box of a tensor, in the arrangement that its stage's nest has.
  View allocate(int tensor, tile::Space space, const Box& box, const ir::Facts& facts);

  /// Room in the workspace for `count` arrays of one shape, no two of which share a cache line.
  View allocate_copies(std::string name, DType type, std::vector<Expr> shape, std::int64_t count);

  /// A view of the back end's fault flag.
  View add_fault_flag();

  /// As a stage sees it: only those that run when constants are bound see the caller's constants.
  const View& view(int tensor, bool when_binding = false);
  void set_view(int tensor, View view) { views_[tensor] = std::move(view); }

  /// The stage's embedding, if the two tensors are arranged alike.
  [[nodiscard]] std::optional<planner::Embedding> possible_embedding(int stage) const;
  /// Puts the source inside the view that the stage has been given.
  void embed(int stage, planner::Embedding embedding);
  /// Null unless that has been done.
  [[nodiscard]] const planner::Embedding* embedding(int stage) const;

  /// Whether the stage only copies its data to where it is already.
  [[nodiscard]] bool is_redundant_copy(int stage) const { return is_redundant_copy_[stage]; }
  /// Whether nothing else reads the tensor.
  [[nodiscard]] bool has_one_reader(int tensor) const { return readers_[tensor].size() == 1; }
  /// Whether writing the tensor overwrites an input.
  [[nodiscard]] bool overwrites_input(int tensor) const { return overwrites_[tensor]; }

  struct Copy {
    int tensor;
    View from;
    View to;
  };
  /// Constant inputs that calls read as they are, and that binding therefore keeps.
  [[nodiscard]] const std::vector<Copy>& kept_constants() const { return kept_constants_; }
  /// Outputs in place that had to be computed elsewhere, since their input was still needed.
  [[nodiscard]] const std::vector<Copy>& late_outputs() const { return late_outputs_; }

 private:
  void add_arguments();
  void place(int tensor);
  [[nodiscard]] std::vector<int> sharing_storage_with(int tensor) const;
  [[nodiscard]] bool may_overwrite(int input, std::span<const int> chain) const;
  [[nodiscard]] int time_of(int stage) const;

  const planner::ScheduledGraph& scheduled_;
  const graph::Graph& graph_;
  tile::Module& module_;
  std::vector<View> arguments_;
  std::vector<View> views_;
  std::vector<std::vector<int>> readers_;
  std::vector<int> place_in_sequence_;
  std::vector<bool> is_redundant_copy_;
  std::vector<bool> overwrites_;
  std::map<int, planner::Embedding> embeddings_;
  std::vector<Copy> kept_constants_;
  std::vector<Copy> late_outputs_;
};

inline const targets::ExecutionModel& model_of(const planner::ScheduledGraph& scheduled) {
  return targets::execution_model(scheduled.problem.machine);
}

/// From 0 to each extent.
Box whole_box(std::span<const Expr> shape);

}  // namespace kiln::lowering
