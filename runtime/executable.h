// A program's code, loaded on a device. Checking arguments and laying out a call are the same on
// every device; this is the part of a call that differs.
#pragma once

#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ir/accesses.h"
#include "ir/program.h"
#include "planner/planner.h"
#include "runtime/sizes.h"

namespace kiln::runtime {

class Executable;

/// All of a call but its addresses.
struct LaunchConfig {
  /// Whether to pack the constant inputs, and whether to compute the outputs after that.
  bool packs = false;
  bool computes = false;
  /// One for each of the program's sizes.
  std::vector<std::int64_t> sizes;
  /// In elements: every dimension of every argument, in order.
  std::vector<std::int64_t> strides;
  int threads = 1;
  /// The scalar inputs that lie on the host though the code does not run there. Their own bits
  /// stand in Addresses::arguments, not their address.
  std::vector<int> by_value = {};
  /// Owns Addresses::constants, if they are bound.
  std::shared_ptr<const void> constants = {};
  /// For a variant, its kernel's general code. That keeps the faults that are still to be reported,
  /// so that the next call hears of one, whichever variant it runs.
  const Executable* general = nullptr;
};

/// On the executable's device.
struct Addresses {
  /// The first element of each argument: inputs, then outputs.
  void* const* arguments = nullptr;
  std::byte* workspace = nullptr;
  std::byte* constants = nullptr;
};

/// Runs the code with one LaunchConfig, any number of times. For one thread at a time.
class Launcher {
 public:
  virtual ~Launcher() = default;
  /// Throws if run() would refuse these options.
  virtual void check(const CallOptions& /*options*/) const {}
  virtual void run(const Addresses& addresses, const CallOptions& options) = 0;
};

/// Made by DeviceRuntime::load(). Safe from any thread.
class Executable {
 public:
  virtual ~Executable() = default;

  [[nodiscard]] const ir::Program& program() const { return *problem.program; }
  [[nodiscard]] Device device() const { return device_; }

  /// These throw on overflow.
  [[nodiscard]] std::size_t workspace_bytes(std::span<const std::int64_t> sizes, int threads) const;
  [[nodiscard]] std::size_t constant_bytes(std::span<const std::int64_t> sizes, int threads) const;

  /// The executable must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Launcher> launcher(LaunchConfig config) const = 0;

  /// What the code was generated for.
  const planner::Problem problem;
  /// What the code assumes of the sizes. Those that are constants of the code are folded in.
  const ir::Preconditions preconditions;
  /// Powers of two: of each argument's first element, and of the workspace and the constants.
  const std::size_t argument_alignment;
  const std::size_t memory_alignment;

 protected:
  Executable(Device device, planner::Problem problem, std::size_t argument_alignment,
             std::size_t memory_alignment)
      : problem(std::move(problem)),
        preconditions(program(), ir::Formulas(this->problem.fixed)),
        argument_alignment(argument_alignment),
        memory_alignment(memory_alignment),
        device_(device) {}

 private:
  /// Negative, or an error, if they overflow.
  [[nodiscard]] virtual std::int64_t count_workspace(std::span<const std::int64_t> sizes,
                                                     int threads) const = 0;
  [[nodiscard]] virtual std::int64_t count_constants(std::span<const std::int64_t> sizes,
                                                     int threads) const = 0;

  Device device_;
};

/// A solver that knows the sizes which are constants of the code.
SizeSolver compiled_sizes(const Executable& executable);

/// Throws the error for an access outside tensor number `fault` - 1, which is how generated code
/// reports one. `sizes` are the call's, if they are known.
[[noreturn]] void report_fault(const ir::Program& program, std::int64_t fault,
                               std::optional<std::span<const std::int64_t>> sizes);

}  // namespace kiln::runtime
