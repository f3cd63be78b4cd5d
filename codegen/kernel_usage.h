// What a kernel takes of a multiprocessor: the most that can be known of its speed with no GPU.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace kiln::codegen {

struct KernelUsage {
  std::string function;
  std::int64_t blocks = 0;
  int threads = 0;
  /// These three are of one thread. The spills are the assembler's count of the bytes stored.
  std::int64_t registers = 0;
  std::int64_t spill_bytes = 0;
  std::int64_t stack_bytes = 0;
  /// Of one block, static and dynamic.
  std::int64_t shared_bytes = 0;
};

/// A table, for people.
std::string to_text(std::span<const KernelUsage> usage);

}  // namespace kiln::codegen
