// The operation library's parameters, as Python code writes them.
#pragma once

#include <kiln/operations.h>

#include "python/core/expressions.h"

namespace kiln::python {

/// None means all.
using AxesLike = Hinted<"int | collections.abc.Sequence[int]">;
AxisList to_axes(nb::handle axes);

}  // namespace kiln::python
