// A program's code, loaded on a device. Checking arguments and laying out a call are the same on
// every device; this is the part of a call that differs.
#pragma once

#include <kiln/device_array.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "planner/planner.h"
#include "runtime/launcher.h"
#include "runtime/signature.h"
#include "runtime/sizes.h"

namespace kiln::runtime {

class Executable;

/// Whether to pack the constant inputs, to compute the outputs from packed ones, or both.
enum class Phases : std::uint8_t { pack, compute, pack_and_compute };

/// The buffers that packing fills, in the order in which the code numbers them.
using PackedConstants = std::vector<std::shared_ptr<void>>;

struct LaunchConfig : CallLayout {
  Phases phases = Phases::pack_and_compute;
  /// Where the packed constants lie. If it is null, they lie in the workspace.
  std::shared_ptr<const PackedConstants> constants = {};
  /// For a variant, its kernel's general code. That keeps the faults that are still to be reported,
  /// so that the next call hears of one, whichever variant it runs.
  const Executable* general = nullptr;
};

/// What the launchers of every device's executables have in common.
class CodeLauncher : public Launcher {
 public:
  [[nodiscard]] std::size_t workspace_bytes() const final { return workspace_bytes_; }
  void set_counter(int size, std::int64_t value) override { config_.sizes[size] = value; }
  [[nodiscard]] Halves split() const final;

 protected:
  CodeLauncher(const Executable& executable, LaunchConfig config);

  /// The address of each packed constant, until the next time that this is called.
  [[nodiscard]] std::span<void* const> constants_in(const Addresses& addresses) {
    for (std::size_t n = 0; n < constants_at_.size(); ++n)
      constants_[n] = addresses.workspace + constants_at_[n];
    return constants_;
  }

  LaunchConfig config_;
  bool packs_;
  bool computes_;

 private:
  const Executable* code_;
  std::size_t workspace_bytes_ = 0;
  /// Their places in the workspace, if that is where they lie.
  std::vector<std::size_t> constants_at_;
  std::vector<void*> constants_;
};

/// Made by DeviceRuntime::load(). Safe from any thread.
class Executable : public Signature {
 public:
  virtual ~Executable() = default;

  /// These throw on overflow.
  [[nodiscard]] std::size_t workspace_bytes(std::span<const std::int64_t> sizes, int threads) const;
  /// The workspace of packing.
  [[nodiscard]] std::size_t binding_bytes(std::span<const std::int64_t> sizes, int threads) const;
  /// One for each of PackedConstants.
  [[nodiscard]] std::vector<std::size_t> constant_bytes(std::span<const std::int64_t> sizes) const;

  /// The executable must outlive it.
  [[nodiscard]] virtual std::unique_ptr<Launcher> launcher(LaunchConfig config) const = 0;

 protected:
  using Signature::Signature;

 private:
  /// Negative, or an error, if they overflow.
  [[nodiscard]] virtual std::int64_t count_workspace(std::span<const std::int64_t> sizes,
                                                     int threads) const = 0;
  [[nodiscard]] virtual std::int64_t count_binding(std::span<const std::int64_t> sizes,
                                                   int threads) const = 0;
  [[nodiscard]] virtual std::vector<std::int64_t> count_constants(
      std::span<const std::int64_t> sizes) const = 0;
};

/// A solver that knows the sizes which are constants of the code.
SizeSolver compiled_sizes(const Signature& signature);

/// Throws the error for an access outside tensor number `fault` - 1, which is how generated code
/// reports one. `sizes` are the call's, if they are known.
[[noreturn]] void report_fault(const ir::Program& program, std::int64_t fault,
                               std::optional<std::span<const std::int64_t>> sizes);

}  // namespace kiln::runtime
