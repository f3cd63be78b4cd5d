// The passes over a scatter's updates that each way of lowering it is made of.
#pragma once

#include "tile/lowering/scatters.h"

namespace kiln::lowering {

/// Whether a pass runs: it does where both gates are 1.
struct Gates {
  /// Arithmetic on sizes, which may therefore size a buffer or a parallel loop.
  Expr by_sizes = ir::integer(1);
  /// It may be loaded.
  Expr by_data = ir::integer(1);
};

/// What a scatter's axes do to its position.
struct ScatterAxes {
  explicit ScatterAxes(const graph::Stage& scatter);

  std::vector<Expr> extents;
  /// Those along which updates may hit the same element.
  std::vector<int> colliding;
  /// Those that each move one coordinate evenly and nothing else. They span a row of updates.
  std::vector<int> row;
  /// All the others, which tell the rows apart.
  std::vector<int> keys;

  /// How many points some of the axes span, as capped_product() counts them.
  [[nodiscard]] Expr points(std::span<const int> axes) const;
};

class ScatterEmitter {
 public:
  /// The arguments are those of lower_scatter().
  ScatterEmitter(const planner::ScheduledGraph& scheduled, Storage& storage, int number,
                 Expr may_write, const ScatterLoops& loops, tile::Block& block);

  [[nodiscard]] const ScatterAxes& axes() const { return axes_; }
  [[nodiscard]] int lanes() const;
  void emit(tile::Compute compute) { block_.emplace_back(std::move(compute)); }

  /// Runs the scheduled loops, and lets `change` alter the computation at their bottom.
  void run_schedule(const Gates& gates, const std::function<void(tile::Compute&)>& change);
  /// Runs them as they are, updating the tensor's current view.
  void update_directly(const Gates& gates);

  /// Sets each part's copy of the tensor. A point is a copy's number, and then the coordinates.
  void clear_copies(const Expr& gate,
                    const std::function<std::vector<tile::Store>(std::span<const Expr>)>& stores);
  /// Combines those copies into the tensor.
  void merge_copies(const Expr& gate, const std::function<Expr(std::span<const Expr>)>& load);

 private:
  const planner::ScheduledGraph& scheduled_;
  const graph::Stage& stage_;
  const planner::LoopNest& nest_;
  const graph::Tensor& tensor_;
  View target_;
  Expr may_write_;
  const ScatterLoops& loops_;
  tile::Block& block_;
  ScatterAxes axes_;
};

}  // namespace kiln::lowering
