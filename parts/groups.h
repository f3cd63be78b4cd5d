// Giving the groups of a grouped convolution a dimension of their own.
//
// In `sum(c, X(f / 16 * 8 + c) * W(f, c))` both operands move with `f`, so it looks like no
// product. With `f` as `16 * g + e`, it is a batch of plain ones.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.h"

namespace kiln::parts {

/// Splits such a dimension of each tensor for which `may_change` holds, and every read of it to
/// match. Tensors keep their numbers. Nothing if there is none.
std::optional<ir::Program> split_groups(const ir::Program& program,
                                        const std::vector<bool>& may_change);

}  // namespace kiln::parts
