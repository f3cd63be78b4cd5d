// Running code on arguments that have been checked and laid out.
#pragma once

#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::runtime {

/// All of a call but its addresses.
struct CallLayout {
  /// The program whose names a fault is reported in. Equal parts of a program share their code.
  std::shared_ptr<const ir::Program> program;
  /// One for each of the program's sizes.
  std::vector<std::int64_t> sizes;
  /// In elements: every dimension of every argument, in order.
  std::vector<std::int64_t> strides;
  /// It divides every stride that planner::Problem::stride_multiple is about. 0 if there are none.
  std::int64_t stride_divisor = 0;
  int threads = 1;
  /// The scalar inputs that lie on the host though the code does not run there. Their own bits
  /// stand in Addresses::arguments, not their address.
  std::vector<int> by_value = {};
};

/// On the device of the code.
struct Addresses {
  /// The first element of each argument: inputs, then outputs.
  void* const* arguments = nullptr;
  std::byte* workspace = nullptr;
};

/// Hands out the pieces of a workspace, one after another.
class WorkspaceLayout {
 public:
  explicit WorkspaceLayout(std::size_t alignment) : alignment_(alignment) {}

  /// Gives the offset. Throws if the whole would be over the limit.
  std::size_t reserve(std::size_t bytes);
  [[nodiscard]] std::size_t bytes() const { return bytes_; }

 private:
  std::size_t alignment_;
  std::size_t bytes_ = 0;
};

/// Runs code with one CallLayout, any number of times. For one thread at a time.
class Launcher {
 public:
  virtual ~Launcher() = default;
  [[nodiscard]] virtual std::size_t workspace_bytes() const = 0;
  /// Throws if run() would refuse these options.
  virtual void check(const CallOptions& /*options*/) const {}
  virtual void run(const Addresses& addresses, const CallOptions& options) = 0;

  // For the steps of a loop.

  /// Changes a size of the layout that is a loop's counter.
  virtual void set_counter(int /*size*/, std::int64_t /*value*/) {}

  /// Two launchers that do this one's work in turn, in one workspace.
  struct Halves {
    std::unique_ptr<Launcher> pack;
    std::unique_ptr<Launcher> compute;
  };
  /// Nulls unless it packs constant inputs at each run.
  [[nodiscard]] virtual Halves split() const { return {}; }
};

/// Runs several launchers in order, as one call. DeviceRuntime::chain() makes it.
class Chain {
 public:
  virtual ~Chain() = default;
  /// As Launcher::check().
  virtual void check(const CallOptions& /*options*/) const {}
  /// There are addresses for each launcher.
  virtual void run(std::span<const Addresses> addresses, const CallOptions& options) = 0;
};

}  // namespace kiln::runtime
