// When a state that is stepped again and again has stopped changing.
#pragma once

#include <functional>
#include <span>

#include "ir/expr.h"

namespace kiln::ir {

/// Whether `nexts`, the values of `states` after a step, are `states` wherever `condition` holds.
/// It goes by their form, as in `where(alive, z * z + c, z)`, and may miss that they are.
bool is_frozen_by(const Expr& condition, std::span<const Expr> states, std::span<const Expr> nexts);

/// Such a condition, from among the parts of `nexts`, or nothing. It has no node for which `varies`
/// is true, and so holds at every step after one at which it holds.
Expr freezing_condition(std::span<const Expr> states, std::span<const Expr> nexts,
                        const std::function<bool(const Expr&)>& varies);

}  // namespace kiln::ir
