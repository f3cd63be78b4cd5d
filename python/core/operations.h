// The operation library's parameters, as Python code writes them.
#pragma once

#include <kiln/operations.h>

#include "python/core/expressions.h"

namespace kiln::python {

/// None means all.
using AxesLike = Hinted<"int | collections.abc.Sequence[int]">;
AxisList to_axes(nb::handle axes);

using ShapeLike = Hinted<"kiln._core.Expr | int | collections.abc.Sequence[kiln._core.Expr | int]">;
Shape to_shape(nb::handle shape);

}  // namespace kiln::python
