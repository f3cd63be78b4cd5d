// Arithmetic on sizes with `min` and `max` in it, taken apart into cases that have none.
#pragma once

#include <vector>

#include "ir/polynomial.h"

namespace kiln::ir {

/// Each is at least 0.
using Inequalities = std::vector<Polynomial>;

/// Whether they can be shown to be equal for all sizes that meet `known`, as `N` and
/// `min(N, 1) + max(N - 1, 0)` are.
bool always_equal(const Polynomial& a, const Polynomial& b, const Inequalities& known = {});

/// Whether it can be shown to be at least 0 for all sizes that meet `known`.
bool always_never_negative(const Polynomial& value, const Inequalities& known);

/// `root` with `to` in the place of each `from`, and nothing folded.
Expr replaced(const Expr& root, const Expr& from, const Expr& to);

/// What `value` comes to in each of its cases. Nothing if those are too many.
std::vector<Polynomial> pieces_of(const Polynomial& value);

}  // namespace kiln::ir
