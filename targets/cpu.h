// The processor that code is generated for.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "targets/machine.h"

namespace kiln::cpu {

enum class Isa : std::uint8_t { sse2, avx2, avx512, neon };

struct Target {
  Isa isa = Isa::sse2;
  /// LLVM's spelling of each.
  std::string triple;
  std::string processor;
  std::string features;
  /// The processor that instructions are chosen and ordered for. It enables none.
  std::string tuning;

  int vector_bytes = 16;
  int vector_registers = 16;
  /// Of one core.
  std::int64_t l1_bytes = 0;
  std::int64_t l2_bytes = 0;

  /// The chip's model and the instruction set in use: what a tuning result is good for.
  std::string chip;
  /// Whether this process can execute the code.
  bool runs_here = false;
};

/// A typical chip with an instruction set: "sse2", "avx2", "avx512" or "neon". Throws
/// ErrorCode::device for any other name. codegen/llvm/host.h gives this machine's own.
Target typical_target(std::string_view name);

/// As typical_target() takes it.
std::string_view name_of(Isa isa);

/// Whether the comma-separated `list` holds every item of `items`.
bool holds_all(std::string_view list, std::string_view items);

/// Whether `features` enables this one, such as "fma".
bool has_feature(const Target& target, std::string_view feature);

targets::Machine machine_of(const Target& target, int threads);

}  // namespace kiln::cpu
