// What code is generated for, on any kind of device.
#pragma once

#include <kiln/device.h>

#include <string>
#include <string_view>
#include <variant>

#include "planner/planner.h"
#include "runtime/cuda/target.h"
#include "targets/cpu.h"

namespace kiln::jit {

using Target = std::variant<cpu::Target, cuda::Target>;

/// `name` and `tf32` are as in CompileOptions.
Target find_target(Device device, std::string_view name, bool tf32);

/// `threads` play no part on a GPU, and are 1 there.
targets::Machine machine_of(const Target& target, int threads);

/// Whether this process can execute the target's code.
bool runs_here(const Target& target);

/// The device that executes it. Throws ErrorCode::device if there is none.
Device require_runnable(const Target& target);

/// What a tuning result is good for: the kind of device, and its model with the instructions in
/// use.
std::string kind_of(const Target& target);
std::string chip_of(const Target& target);

/// All that the target adds to what object code depends on, the compiler's version included.
std::string signature_of(const Target& target);

}  // namespace kiln::jit
