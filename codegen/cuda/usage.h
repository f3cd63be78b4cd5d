// What each kernel takes of a multiprocessor: the most that can be known of its speed with no GPU.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "codegen/cuda/object.h"

namespace kiln::cuda {

struct Usage {
  std::string function;
  std::int64_t blocks = 0;
  int threads = 0;
  /// These three are of one thread. The spills are ptxas's count of the bytes that it stores.
  std::int64_t registers = 0;
  std::int64_t spill_bytes = 0;
  std::int64_t stack_bytes = 0;
  /// Of one block, static and dynamic.
  std::int64_t shared_bytes = 0;
};

/// One for each launch, those of binding first. `object` is as build_object() gave it, and `sizes`
/// has a value for each of the program's.
std::vector<Usage> usage_of(const Object& object, std::span<const std::int64_t> sizes);

/// A table, for people.
std::string to_text(std::span<const Usage> usage);

}  // namespace kiln::cuda
