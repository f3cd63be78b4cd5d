// Running the self-test in kiln-worker, where a fault or a hang cannot harm the caller.
#pragma once

#include <kiln/device.h>

#include "jit/self_test/protocol.h"
#include "support/timing.h"

namespace kiln::jit {

/// For the worker to start, compile, and run the mma.sync kernels.
inline constexpr Seconds kSelfTestStartLimit = std::chrono::seconds(120);

/// It makes no context on the GPU, and the worker has ended when it returns. Whatever keeps the
/// test from running gives Result::unknown.
Verdict run_self_test(Device device);

}  // namespace kiln::jit
