// Float sums that are kept in memory with more digits than their terms have.
#pragma once

#include "tile/view.h"

namespace kiln::tile {

/// One f64 buffer for sums of f32. Sums of f64 have a second, of the same shape, for the rounding
/// errors of the first (compensated summation).
struct Totals {
  std::vector<View> views;

  [[nodiscard]] std::vector<Store> set(std::span<const Expr> coordinates, const Expr& value) const;
  /// Touches no memory unless the condition holds.
  [[nodiscard]] std::vector<Store> add(std::span<const Expr> coordinates, const Expr& term,
                                       const Expr& condition) const;
  /// As an f64.
  [[nodiscard]] Expr get(std::span<const Expr> coordinates) const;
};

}  // namespace kiln::tile
