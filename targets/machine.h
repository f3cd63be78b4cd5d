// The hardware, as far as scheduling needs to know it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace kiln::targets {

/// What scheduling needs to know of a GPU.
struct Gpu {
  /// The compute capability, as in sm_80.
  int capability = 80;
  int multiprocessors = 108;
  /// The most that one block may opt into.
  std::int64_t shared_bytes = std::int64_t{99} * 1024;
  /// Whether the caller lets products of f32 round their operands to TF32.
  bool tf32 = false;
  /// Whether code may use warpgroups, with TMA and `wgmma`, if the architecture has them.
  bool warpgroups = true;
};

/// What scheduling needs to know of the hardware.
struct Machine {
  int vector_bytes = 32;
  int vector_registers = 16;
  /// In LLVM's spelling. They say which rows of matrix_instructions.h it has.
  std::string features = "+sse2";
  int threads = 1;
  /// Of one core.
  std::int64_t l1_bytes = std::int64_t{32} * 1024;
  std::int64_t l2_bytes = std::int64_t{512} * 1024;
  /// If there is one, the schedule is for it, and the fields above play no part.
  std::optional<Gpu> gpu;
};

}  // namespace kiln::targets
