// The private side of this layer's public handles.
#pragma once

#include <kiln/kernel.h>

#include <memory>
#include <utility>

namespace kiln::jit {

struct Access {
  static Kernel kernel(std::shared_ptr<const Runner> runner) { return Kernel(std::move(runner)); }
};

}  // namespace kiln::jit
