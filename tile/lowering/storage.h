// Where each tensor's elements are.
#pragma once

#include <map>

#include "planner/scheduled_graph.h"
#include "tile/ir.h"

namespace kiln::lowering {

using ir::Expr;
using ir::Op;

using Box = std::vector<ir::Range>;

/// How part of a tensor lies in a buffer.
struct View {
  int buffer = -1;
  /// The coordinates of the buffer's first element.
  std::vector<Expr> origin;
  /// The dimension that goes last in the buffer. With a `panel_width`, only its position within a
  /// panel does, and the panel's number goes before the last `panel_depth` of the others.
  int inner = -1;
  int panel_width = 0;
  int panel_depth = 0;
  /// If the buffer holds several copies of the tensor: the one that this is.
  Expr copy;

  [[nodiscard]] std::vector<Expr> position(std::span<const Expr> coordinates) const;
  [[nodiscard]] Expr load(DType type, std::span<const Expr> coordinates,
                          const Expr& predicate = ir::truth(true)) const;
  [[nodiscard]] tile::Store store(std::span<const Expr> coordinates, const Expr& value) const;
};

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

  /// A view of tile::kFaultFlag.
  View add_fault_flag();

  /// As a stage sees it: only those that run when constants are bound see the caller's constants.
  const View& view(int tensor, bool when_binding = false);
  void set_view(int tensor, View view) { views_[tensor] = std::move(view); }

  /// Whether the stage only copies its data to where it is already.
  [[nodiscard]] bool is_idle(int stage) const { return idle_[stage]; }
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
  [[nodiscard]] int copied_tensor(int tensor) const;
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
  std::vector<bool> idle_;
  std::vector<bool> overwrites_;
  std::vector<Copy> kept_constants_;
  std::vector<Copy> late_outputs_;
};

/// From 0 to each extent.
Box whole_box(std::span<const Expr> shape);

}  // namespace kiln::lowering
