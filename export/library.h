// A kernel for the CPU as a static library of two objects. One is the code that the JIT would load.
// The other has the C functions and the runtime, for the oldest processor of the architecture.
#pragma once

#include <string>

#include "export/interface.h"
#include "targets/cpu.h"

namespace kiln::tile {
struct Module;
}

namespace kiln::exporting {

/// `threads` is the most that a call uses by default.
std::string static_library(const Interface& interface, const tile::Module& module,
                           const cpu::Target& target, int threads);

}  // namespace kiln::exporting
