// The rows of a product whose vectors run along a column: the axes along which only its broadcast
// operands move. A register tile takes its rows from several such axes as if they were one, so
// that it is full even on an image that is 7 pixels wide.
#pragma once

#include <cstdint>
#include <span>

#include "ir/expr.h"

namespace kiln::graph {

/// An axis that is longer has too little left over at its end to be joined to the next.
inline constexpr std::int64_t kLongestJoinedRow = 128;

/// Whether no access in `terms` moves with both indices.
bool is_row(std::span<const ir::Expr> terms, int index, int column);

}  // namespace kiln::graph
