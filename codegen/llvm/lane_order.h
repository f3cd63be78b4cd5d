// Putting lanes in order once, after the arithmetic, and not once for each load.
//
// AVX2 picks every second element of two vectors with a cheap shuffle that leaves the middle
// quarters swapped, and a dear one that swaps them back. Arithmetic does not mind the order.
#pragma once

#include <functional>
#include <span>

#include "codegen/llvm/builder.h"

namespace kiln::cpu {

/// Builder::shuffle, ending in a swap of quarters where the processor would need one anyway.
Value pick_lanes(Value a, Value b, std::span<const int> picks);

/// `operation(operands)`, which must treat all lanes alike and give its operands' type. If each
/// vector among them has just had its quarters swapped, the swap is done to the result instead.
Value before_any_swap(std::span<const Value> operands,
                      const std::function<Value(std::span<const Value>)>& operation);

}  // namespace kiln::cpu
