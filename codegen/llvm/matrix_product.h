// One tile of a contraction on the matrix unit: where its operands lie, and the steps of its sum.
#pragma once

#include <vector>

#include "codegen/llvm/matrix_unit.h"
#include "codegen/llvm/tile_walk.h"

namespace kiln::cpu {

class MatrixProduct {
 public:
  /// For the tile at which the walk stands. The index `step` counts along the sum from `begin`.
  MatrixProduct(TileWalk& walk, const graph::Tensorization& chosen, const Expr& begin, int step);

  [[nodiscard]] MatrixUnit start(Builder& builder) const;
  /// Takes in MatrixUnit::kSide terms, from the present value of `step` on.
  void advance(MatrixUnit& unit, Evaluator& evaluator) const;
  /// Which of the unit's sums is that of a point.
  [[nodiscard]] std::size_t place_of(const Point& point) const;

 private:
  /// One vector of the tile's columns.
  struct Columns {
    /// The load of its first lane, if it has a `term_stride`, and otherwise of all its lanes.
    Expr load;
    /// Nothing if its lanes may not be neighbours, as in a block that starts inside a panel.
    Expr term_stride;
  };

  const graph::Tensorization& chosen_;
  int step_;
  int rows_;
  Expr first_row_;
  Expr row_stride_;
  std::vector<Columns> columns_;
};

}  // namespace kiln::cpu
