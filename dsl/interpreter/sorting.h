// The interpreter's sort, with bounds on what a schedule may make of it.
#pragma once

#include <span>
#include <vector>

#include "dsl/interpreter/value.h"

namespace kiln::ir {

/// For each rank, its key or that key's position. A position is unstable if the errors of the keys
/// allow another one there.
std::vector<Value> sorted(std::span<const Value> keys, DType type, bool gives_positions);

/// The bits of `magnitude`, which is the `abs` of a float of this type. They rise with it, so they
/// have an error where the bits of any other inexact float are unstable. top_k sorts by them.
Value bits_of_magnitude(const Value& magnitude, DType type);

}  // namespace kiln::ir
