// A tensor's square brackets.
#pragma once

#include <kiln/tensor.h>

#include "python/core/binding.h"

namespace kiln::python {

void bind_subscripts(nb::class_<Tensor>& tensor);

}  // namespace kiln::python
