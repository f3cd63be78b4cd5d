// kiln.Kernel.
#pragma once

#include <kiln/kernel.h>
#include <kiln/program.h>

#include <vector>

namespace kiln::python {

/// A Kernel, with what Python needs beside it to name its arguments and to allocate its results.
struct CallableKernel {
  Kernel kernel;
  Program program;
  /// The inputs of a call: once the kernel is bound, those that are not constant.
  std::vector<Parameter> inputs;
};

}  // namespace kiln::python
