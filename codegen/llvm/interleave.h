// Making independent chains of arithmetic advance in step.
//
// A core looks ahead by only some dozens of vector instructions. So a long chain, such as a math
// function's, leaves most of its units idle, unless the instructions of others lie in between.
#pragma once

#include <functional>

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

/// More would hide more latency, but run out of registers.
inline constexpr int kChainsInStep = 4;

/// Calls `emit` with 0 to count - 1, and then orders what they have emitted round robin. Short
/// chains keep their order, as does code that branches, stores or calls a function.
void interleave(Builder& builder, int count, const std::function<void(int)>& emit);

}  // namespace kiln::cpu
