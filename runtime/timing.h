// Timing calls that run on a device, by that device's clock.
#pragma once

#include <kiln/device.h>

#include <functional>

#include "support/timing.h"

namespace kiln::runtime {

/// As kiln::time_calls(). A call may queue its work on the device's default stream.
Timing time_calls_on(Device device, const std::function<void()>& call, Seconds duration);

/// Times one call, straight after `prepare`, which is not timed. Both may queue their work.
Timing time_one_call_on(Device device, const std::function<void()>& prepare,
                        const std::function<void()>& call);

}  // namespace kiln::runtime
