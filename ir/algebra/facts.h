// What is known about indices and sizes at some place, and what follows from it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/algebra/affine.h"
#include "ir/expr.h"

namespace kiln::ir {

/// From `begin` up to but not including `end`. Empty when `end` is not above `begin`.
struct Range {
  Expr begin;
  Expr end;
};

/// Answers are sound but not complete: "not proved" means nothing. Every index and size is known
/// to lie between 0 and kMaxExtent, and an index's range may mention only lower-numbered indices.
class Facts {
 public:
  void assume(const Expr& condition);
  void assume(int index, const Range& range);

  [[nodiscard]] bool proves(const Expr& condition) const;

  /// Constant bounds on an i64.
  [[nodiscard]] std::optional<std::int64_t> upper(const Expr& expr) const;
  [[nodiscard]] std::optional<std::int64_t> lower(const Expr& expr) const;

 private:
  friend class BoundSearch;
  [[nodiscard]] bool proves_at_most(const Expr& a, const Expr& b, std::int64_t slack) const;

  /// Each is at least 0.
  std::vector<Affine> inequalities_;
  /// As they were assumed, for those that are not inequalities of exact integers.
  std::vector<Expr> conditions_;
};

}  // namespace kiln::ir
