// Packed constants that are equal, byte for byte, are held once in the process. They are told apart
// by their contents alone, so it does not matter which kernels packed them, nor from what.
#pragma once

#include <kiln/device.h>

#include <cstddef>
#include <memory>

namespace kiln::runtime {

/// Memory with the same `bytes` as `memory`: some that was given here before and is still held, or
/// else `memory` itself. The device must have finished writing it, and nothing may write it again.
/// Safe from any thread, and in a forked child.
std::shared_ptr<void> intern_constant(Device device, std::shared_ptr<void> memory,
                                      std::size_t bytes);

}  // namespace kiln::runtime
