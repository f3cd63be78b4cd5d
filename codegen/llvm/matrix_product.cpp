#include "codegen/llvm/matrix_product.h"

#include <algorithm>

#include "ir/algebra/simplify.h"
#include "planner/pairs.h"

namespace kiln::cpu {
namespace {

using ir::Op;

std::size_t number_in(std::vector<Expr>& known, const Expr& expr) {
  const auto number = static_cast<std::size_t>(std::ranges::find(known, expr) - known.begin());
  if (number == known.size()) known.push_back(expr);
  return number;
}

bool is_plain_load(const Expr& expr) {
  return expr->op == Op::load && is_true(expr[0]) && is_data_free(expr[1]);
}

}  // namespace

std::optional<MatrixProduct> MatrixProduct::find(const TileWalk& walk, std::span<const Expr> terms,
                                                 int step) {
  const auto lane = static_cast<int>(walk.lane()->value);
  MatrixProduct product;
  std::vector<std::pair<std::size_t, std::size_t>> places;
  for (const Expr& term : terms) {
    if (term->op != Op::dot || term->value != 4 || !is_plain_load(term[0]) ||
        !is_plain_load(term[1]))
      return std::nullopt;
    // The second operand of a dot is the signed one.
    const int row = uses(term[0], lane) ? 1 : 0;
    if (places.empty()) product.rows_are_signed_ = row == 1;
    if (product.rows_are_signed_ != (row == 1) || uses(term[row], lane)) return std::nullopt;
    places.emplace_back(number_in(product.rows_, term[row]),
                        number_in(product.columns_, term[1 - row]));
  }
  const auto rows = std::ssize(product.rows_);
  if (walk.lanes() != MatrixUnit::kSide || rows < planner::kFewestMatrixRows ||
      rows > MatrixUnit::kMostRows || product.columns_.size() > MatrixUnit::kMostVectors ||
      !product.find_strides(walk, step))
    return std::nullopt;

  for (const auto& [row, vector] : places)
    product.places_.push_back(row * product.columns_.size() + vector);
  for (Expr& load : product.columns_) load = substitute(load, lane, ir::integer(0));
  return product;
}

// Each row's terms must be adjacent and the rows evenly spaced, and likewise lanes and terms.
bool MatrixProduct::find_strides(const TileWalk& walk, int step) {
  const auto lane = static_cast<int>(walk.lane()->value);
  const auto gap_before = [&](std::size_t row) {
    return simplify(rows_[row][1] - rows_[row - 1][1], walk.facts());
  };
  row_stride_ = gap_before(1);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row]->value != rows_[0]->value || slope(rows_[row][1], step) != ir::integer(1) ||
        (row > 0 && gap_before(row) != row_stride_))
      return false;
  }
  for (const Expr& load : columns_) {
    const auto stride = slope(load[1], step);
    if (!stride || uses(*stride, lane) || slope(load[1], lane) != ir::integer(1)) return false;
    term_strides_.push_back(*stride);
  }
  return true;
}

MatrixUnit MatrixProduct::start(Builder& builder) const {
  return {builder, static_cast<int>(rows_.size()), static_cast<int>(columns_.size())};
}

void MatrixProduct::advance(MatrixUnit& unit, Evaluator& evaluator) const {
  const auto address = [&](const Expr& load) {
    return evaluator.address(static_cast<int>(load->value), load[1]);
  };
  for (int vector = 0; vector < std::ssize(columns_); ++vector) {
    const Pointer first = address(columns_[vector]);
    unit.load_columns(vector, first, evaluator(term_strides_[vector]));
  }
  const Pointer first = address(rows_[0]);
  unit.load_rows(first, evaluator(row_stride_));
  unit.multiply(rows_are_signed_);
}

}  // namespace kiln::cpu
