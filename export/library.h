// A kernel for the CPU as a static library. Each version is an object, with the code that the JIT
// would load. Another has the C functions and the runtime, for the oldest processor of the
// architecture.
#pragma once

#include <span>
#include <string>

#include "export/interface.h"
#include "export/versions.h"
#include "targets/cpu.h"

namespace kiln::exporting {

/// `threads` is the most that a call uses by default.
std::string static_library(const Interface& interface, std::span<const Version> versions,
                           const cpu::Target& target, int threads);

}  // namespace kiln::exporting
