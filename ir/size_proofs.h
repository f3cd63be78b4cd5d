// What can be shown of arithmetic on sizes, for all the sizes that obey some facts.
#pragma once

#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/polynomial.h"
#include "ir/size_facts.h"

namespace kiln::ir {

/// Answers are sound but not complete.
///
/// Equalities and multiples are solved for one of their sizes, which is then replaced: D by 64 * H
/// for `D == H * 64`, and N by 4 * Q, with a new size Q, for `N % 4 == 0`. What is left of the
/// facts is inequalities.
class SizeProver {
 public:
  /// The sizes of the facts, and of every expression that is asked about, are below `size_count`.
  SizeProver(std::span<const SizeFact> facts, std::size_t size_count);

  /// Whether no sizes obey the facts. The other answers then mean nothing.
  [[nodiscard]] bool is_contradictory() const;

  [[nodiscard]] bool equal(const Expr& a, const Expr& b) const;
  [[nodiscard]] bool never_negative(const Expr& expr) const;

  /// `expr` without each `min` and `max` that the facts decide, and with a constant for each size
  /// that can have only one value.
  [[nodiscard]] Expr decided(const Expr& expr) const;

  /// `total / part`, if that is exact.
  [[nodiscard]] std::optional<Expr> quotient(const Expr& total, const Expr& part) const;

 private:
  [[nodiscard]] Polynomial solved(const Expr& expr) const;
  void solve_equality(const Expr& left, const Expr& right);
  void solve_multiple(const Expr& remainder, const Expr& value);
  void replace(const Expr& size, const Expr& value);

  SizeRanges ranges_;
  bool is_empty_ = false;
  /// Each size, in terms of those that have not been replaced.
  std::vector<Expr> images_;
  /// Each new size, with its value in terms of earlier ones.
  std::vector<std::pair<Expr, Expr>> meanings_;
  /// Each is at least 0.
  std::vector<Polynomial> known_;
};

}  // namespace kiln::ir
