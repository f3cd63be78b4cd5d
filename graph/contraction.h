// Recognising contractions: sums of products of two factors, such as matrix products and
// convolutions. This is the one place that does. The planner, the back ends and `explain` ask it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace kiln::graph {

struct Factor {
  /// As it is multiplied: widened, or packed several terms to a lane.
  Expr value;
  /// The type of its elements before that.
  DType type;
};

/// A term that is the product of two factors, or the `dot` of two packed ones.
struct Product {
  Factor left;
  Factor right;
  /// The term's own.
  DType type;
  /// How many of the program's terms each value of a factor holds.
  int packing = 1;
  /// Zero-point compensation, or nothing. Bytes multiply only as unsigned by signed, so if both are
  /// of one kind, one is shifted by 128. The term is then `dot - compensation`, and this depends on
  /// the other factor alone.
  Expr compensation;

  [[nodiscard]] Product swapped() const { return {right, left, type, packing, compensation}; }
};

std::optional<Product> product_in(const Expr& term);

/// Product::compensation, or nothing if the term has none or is no product.
Expr compensation_in(const Expr& term);

/// The product, if the reduction is one sum of products that may be regrouped, or is stepped.
std::optional<Product> summed_product(const Reduction& reduction);

/// The part that an axis plays in `C[batch, row, column] += A[batch, row, k] * B[batch, k,
/// column]`.
enum class AxisKind : std::uint8_t {
  batch,       ///< Both factors use it.
  row,         ///< Only the left one does.
  column,      ///< Only the right one does.
  broadcast,   ///< Neither does.
  contracted,  ///< The sum runs along it.
};

struct Contraction {
  Product product;
  /// One for each of the stage's axes.
  std::vector<AxisKind> axes;
  /// Its left factor is the term's second.
  bool is_swapped = false;

  /// The same contraction, with its factors swapped if that makes `axis` a column.
  [[nodiscard]] Contraction with_column(int axis) const;
};

/// Nothing unless the stage is one sum of products. A scan is not.
std::optional<Contraction> find_contraction(const Stage& stage);

/// Whether, of the `reads` that move along `inner`, one moves with `row` but not `column`, and one
/// the other way round. A reduction then reuses its operands as a matrix product does, whatever it
/// computes from them: a distance, say, or a product under a maximum.
bool has_outer_product(std::span<const Expr> reads, int row, int column, int inner);

/// The same of a whole stage: every read in its terms is shared along a free axis of at least
/// `least` points, and not all along the same one.
bool reuses_operands(const Stage& stage, std::int64_t least);

/// Whether it is `where(c, a * b, 0)`. See graph/guarded_products.h.
bool is_guarded_product(const Expr& term);

/// `operand` without the cast that only widens it for arithmetic, if it has one.
Expr narrowed(const Expr& operand);

/// The type of `operand` under all the casts that widen it.
DType stored_type(const Expr& operand);

/// How many of the program's terms each value of `operand` holds.
int packing_of(const Expr& operand);

}  // namespace kiln::graph
