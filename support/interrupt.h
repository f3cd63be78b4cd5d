// The side of an InterruptScope that loops see.
#pragma once

#include <functional>

namespace kiln {

/// Throws ErrorCode::interrupted if this thread's InterruptScope says so. Call it once a step: it
/// reads the clock, and asks the scope only now and then.
void check_interrupt();

/// That of this thread's InterruptScope, or an empty one, for a thread that works in its place.
std::function<bool()> current_interrupt();

}  // namespace kiln
