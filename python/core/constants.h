// The values of constants, to and from Python.
#pragma once

#include <kiln/constant.h>

#include <vector>

#include "python/core/binding.h"

namespace kiln::python {

/// Copies of the arrays in a mapping from names, which may be None.
std::vector<Constant> to_constants(nb::handle mapping);

/// The values that a program holds, as plain Python objects, and back.
nb::list pickled_constants(const Program& program);
std::vector<Constant> unpickled_constants(nb::handle states);

void bind_held_values(nb::module_& module);

}  // namespace kiln::python
