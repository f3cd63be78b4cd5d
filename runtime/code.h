// Loaded code, whatever device it is for. Checking arguments and laying out a call are the same on
// every device; this is the part that differs.
#pragma once

#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::runtime {

/// All of a call but its addresses. The vectors are as in Context.
struct Work {
  /// Whether to pack the constant inputs, and whether to compute the outputs after that.
  bool packs = false;
  bool computes = false;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  int threads = 1;
  /// For a GPU: the scalar inputs whose own bits stand in Addresses::arguments, not their address.
  std::vector<int> by_value = {};
  /// Owns Addresses::constants, if they are bound.
  std::shared_ptr<const void> constants = {};
};

/// On the code's device, and as in Context.
struct Addresses {
  void* const* arguments = nullptr;
  std::byte* workspace = nullptr;
  std::byte* constants = nullptr;
};

/// Does some Work, again and again. For one thread at a time.
class Launcher {
 public:
  virtual ~Launcher() = default;
  /// Throws if run() would refuse these options.
  virtual void check(const CallOptions& /*options*/) const {}
  virtual void run(const Addresses& addresses, const CallOptions& options) = 0;
};

class Code {
 public:
  virtual ~Code() = default;

  /// Negative, or an error, if they overflow.
  [[nodiscard]] virtual std::int64_t workspace_bytes(std::span<const std::int64_t> sizes,
                                                     int threads) const = 0;
  [[nodiscard]] virtual std::int64_t constant_bytes(std::span<const std::int64_t> sizes,
                                                    int threads) const = 0;

  /// The code must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Launcher> launcher(Work work) const = 0;

  const Device device;
  /// Powers of two: of each argument's first element, and of the workspace and the constants.
  const std::size_t argument_alignment;
  const std::size_t memory_alignment;

 protected:
  Code(Device device, std::size_t argument_alignment, std::size_t memory_alignment)
      : device(device),
        argument_alignment(argument_alignment),
        memory_alignment(memory_alignment) {}
};

/// Throws the error for a Context::fault other than 0. `sizes` are the call's, if they are known.
[[noreturn]] void report_fault(const ir::Program& program, std::int64_t fault,
                               std::optional<std::span<const std::int64_t>> sizes);

}  // namespace kiln::runtime
