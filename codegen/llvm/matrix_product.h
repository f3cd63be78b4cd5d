// Finding out whether a tile's terms are a product that the matrix unit can load and sum.
#pragma once

#include "codegen/llvm/matrix_unit.h"
#include "codegen/llvm/tile_walk.h"

namespace kiln::cpu {

class MatrixProduct {
 public:
  /// `terms` has the term of each point of the tile, as the index `step` counts along the sum.
  static std::optional<MatrixProduct> find(const TileWalk& walk, std::span<const Expr> terms,
                                           int step);

  [[nodiscard]] MatrixUnit start(Builder& builder) const;
  /// Takes in MatrixUnit::kSide terms, from the present value of `step` on.
  void advance(MatrixUnit& unit, Evaluator& evaluator) const;
  /// Which of the unit's sums is that of a point.
  [[nodiscard]] std::size_t place_of(std::size_t point) const { return places_[point]; }

 private:
  bool find_strides(const TileWalk& walk, int step);

  /// Loads: one word for each row, and the first lane of each vector of columns.
  std::vector<Expr> rows_;
  std::vector<Expr> columns_;
  Expr row_stride_;
  std::vector<Expr> term_strides_;
  bool rows_are_signed_ = false;
  std::vector<std::size_t> places_;
};

}  // namespace kiln::cpu
