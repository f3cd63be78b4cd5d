// A code generator, set up for one target: all that the layers after this one know of it.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "codegen/kernel_usage.h"
#include "targets/machine.h"

namespace kiln::tile {
struct Module;
}

namespace kiln::codegen {

/// What DeviceRuntime::load() takes, and the cache stores. Only this build of Kiln can read it.
using ObjectCode = std::string;

/// One launch of a kernel over a grid of blocks.
struct KernelLaunch {
  std::string function;
  std::int64_t blocks = 0;
  int threads = 0;
  /// Dynamic, of one block.
  std::int64_t shared_bytes = 0;
};

/// What the host does to run a module that is a sequence of kernels.
struct LaunchSequence {
  /// Those that pack the constant inputs, and those of each call.
  std::vector<KernelLaunch> binding;
  std::vector<KernelLaunch> call;
  std::int64_t workspace_bytes = 0;
  std::int64_t constant_bytes = 0;
};

/// Generated code, for people.
struct Listing {
  /// Such as LLVM IR, or CUDA C++.
  std::string source;
  /// Nothing if the code is one function that the host calls.
  std::optional<LaunchSequence> launches = {};
};

/// Compiled code, for people.
struct Inspection {
  Listing listing;
  /// Such as machine instructions, or PTX.
  std::string assembly;
  /// One for each of the listing's launches, those of binding first.
  std::vector<KernelUsage> usage = {};
};

/// It needs no device, and is safe from any thread. Each `module` must have been planned for
/// machine(), and `sizes` has a value for each of its program's sizes.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The target, as the planner sees it. `threads` are the host's, and may play no part.
  [[nodiscard]] virtual targets::Machine machine(int threads) const = 0;

  /// All that object code depends on besides the module, the compiler's version included. It is
  /// part of the code's key in the cache.
  [[nodiscard]] virtual std::string signature() const = 0;

  [[nodiscard]] virtual ObjectCode emit(const tile::Module& module) const = 0;

  /// It needs no compiler outside Kiln.
  [[nodiscard]] virtual Listing listing(const tile::Module& module,
                                        std::span<const std::int64_t> sizes) const = 0;

  [[nodiscard]] virtual Inspection inspect(const tile::Module& module,
                                           std::span<const std::int64_t> sizes) const = 0;
};

}  // namespace kiln::codegen
