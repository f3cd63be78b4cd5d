// Tensors that are made of literals, such as `zero(i) = 0`. A loop gives them the type that it
// needs.
#pragma once

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

/// Whether it has no type of its own, but for that of a float with no width.
bool is_literals(const Node& node);

/// Whether each element is a literal or integer arithmetic on literals, perhaps moved or scattered.
bool is_literals(const Tensor& tensor);

/// A copy of a tensor of literals, or of a float with no width, in another type: with `weak`, a
/// float with no width. Refuses a literal that an integer type cannot hold.
TensorPtr converted(const TensorPtr& tensor, DType type, bool weak, const Place& place);

}  // namespace kiln::ast
