// Arithmetic on sizes with `min` and `max` in it, taken apart into cases that have none.
#pragma once

#include <vector>

#include "ir/polynomial.h"

namespace kiln::ir {

/// Whether they can be shown to be equal for all sizes, as `min(N, 1) + max(N - 1, 0)` and `N` are.
bool always_equal(const Polynomial& a, const Polynomial& b);

/// What `value` comes to in each of its cases. Nothing if those are too many.
std::vector<Polynomial> pieces_of(const Polynomial& value);

}  // namespace kiln::ir
