// What can be shown about extents in the surface syntax for all values of their sizes that obey
// their facts.
#pragma once

#include <optional>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

/// An equal extent in normal form, which is a literal if it is constant.
NodePtr simplify_extent(const NodePtr& extent, const Place& place);

/// An extent of the same length with no `min` or `max` in it, if there is one. Otherwise `extent`.
NodePtr unclamp_extent(const NodePtr& extent, const Place& place);

bool is_never_positive(const NodePtr& extent, const Place& place);

bool same_shape(const Nodes& a, const Nodes& b, const Place& place);

/// `total / part`, if that is exact.
std::optional<NodePtr> divide_extent(const NodePtr& total, const NodePtr& part, const Place& place);

}  // namespace kiln::ast
