// The normal form of i64 arithmetic: integer multiples of atoms, plus a constant.
//
// An atom is an index, a size, or any node that is not a sum: a quotient, a clamp, a loaded value.
// With this form and the bounds of facts.h, Kiln needs no general simplifier.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/expr.h"

namespace kiln::ir {

struct Affine {
  struct Term {
    Expr atom;
    std::int64_t factor;
  };

  /// No factor is 0. An atom comes after all that its bounds can mention: outer indices before
  /// inner ones, and operands before what is made of them.
  std::vector<Term> terms;
  std::int64_t constant = 0;

  Affine() = default;
  explicit Affine(const Expr& expr);

  /// Both wrap, as the language's integers do.
  void add(const Affine& other, std::int64_t factor = 1);
  void add(const Expr& atom, std::int64_t factor);

  [[nodiscard]] std::int64_t factor_of(const Expr& atom) const;
  [[nodiscard]] Expr expr() const;
};

/// Bounds on an integer that hold whatever the indices, sizes and data are. Those of i64 arithmetic
/// are its bounds before wrapping.
struct RoughRange {
  double low;
  double high;

  [[nodiscard]] bool fits(DType type) const;
};
RoughRange rough_range(const Expr& expr);
/// That of all the values of an integer type or of bool.
RoughRange whole_range(DType type);

/// Whether `expr` is an i64 that cannot wrap, so that the rules of ordinary integers apply to it.
bool is_exact(const Expr& expr);

constexpr std::int64_t floor_div(std::int64_t a, std::int64_t b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return -floor_div(-a, b); }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t b) { return ceil_div(a, b) * b; }

}  // namespace kiln::ir
