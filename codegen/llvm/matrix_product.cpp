#include "codegen/llvm/matrix_product.h"

#include "ir/algebra/simplify.h"
#include "tile/contraction.h"

namespace kiln::cpu {

MatrixProduct::MatrixProduct(TileWalk& walk, const graph::Tensorization& chosen, const Expr& begin,
                             int step)
    : chosen_(chosen), step_(step), rows_(walk.stretch(chosen.row).points) {
  const tile::Factors factors = tile::factors_of(walk.compute());
  const auto lane = static_cast<int>(walk.lane()->value);
  const auto at = [&](const Expr& factor, int axis, int place) {
    Point point(walk.compute().axes.size());
    point[axis] = place;
    return walk.at(factor, point);
  };
  walk.with_stretch(chosen.inner, {begin + ir::index(step)}, [&] {
    first_row_ = at(factors.left, chosen.row, 0);
    row_stride_ = simplify(at(factors.left, chosen.row, 1)[1] - first_row_[1], walk.facts());
    for (int vector = 0; vector < walk.stretch(chosen.column).points; ++vector) {
      const Expr load = at(factors.right, chosen.column, vector);
      const auto stride = slope(load[1], step);
      const bool is_matrix =
          stride && !uses(*stride, lane) && slope(load[1], lane) == ir::integer(1);
      columns_.push_back(is_matrix ? Columns{substitute(load, lane, ir::integer(0)), *stride}
                                   : Columns{load, {}});
    }
  });
}

MatrixUnit MatrixProduct::start(Builder& builder) const {
  return {builder, *chosen_.instruction, rows_, static_cast<int>(columns_.size())};
}

void MatrixProduct::advance(MatrixUnit& unit, Evaluator& evaluator) const {
  const auto address = [&](const Expr& load) {
    return evaluator.address(static_cast<int>(load->value), load[1]);
  };
  for (int vector = 0; vector < std::ssize(columns_); ++vector) {
    const auto& [load, term_stride] = columns_[vector];
    if (term_stride) {
      const Pointer first = address(load);
      unit.load_columns(vector, first, evaluator(term_stride));
      continue;
    }
    std::vector<Value> terms(MatrixUnit::kSide);
    for (int n = 0; n < MatrixUnit::kSide; ++n)
      terms[n] = evaluator(substitute(load, step_, ir::index(step_) + n));
    unit.set_columns(vector, terms);
  }
  const Pointer first = address(first_row_);
  unit.load_rows(first, evaluator(row_stride_));
  unit.multiply();
}

std::size_t MatrixProduct::place_of(const Point& point) const {
  return point[chosen_.row] * columns_.size() + point[chosen_.column];
}

}  // namespace kiln::cpu
