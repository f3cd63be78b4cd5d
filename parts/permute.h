// Changing the order of tensors' dimensions, and of every read of them to match.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "ir/program.h"

namespace kiln::parts {

/// A tensor's dimensions, outermost first, by their numbers as written. Empty means as written.
using DimensionOrder = std::vector<int>;

/// For each tensor, whether its layout is the compiler's: it is no argument and no part of a
/// scatter.
std::vector<bool> find_permutable(const ir::Program& program);

/// Gives each read the position that `rule` makes of its tensor's number and its present one.
using PositionRule = std::function<std::vector<ir::Expr>(std::int64_t, std::vector<ir::Expr>)>;
void change_positions(ir::Program& program, const PositionRule& rule);

/// `orders` has an entry for each tensor. The result has the same outputs, numbers and names.
ir::Program permute(ir::Program program, const std::vector<DimensionOrder>& orders);

}  // namespace kiln::parts
