// A workload: inputs, outputs and a workspace of its own, to run and time a program's kernels on.
#pragma once

#include <kiln/device_array.h>
#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "ir/program.h"
#include "support/timing.h"
#include "tuner/measure/random_inputs.h"

namespace kiln::tuner {

class CacheFlusher;
struct CacheState;

std::span<std::byte> bytes_of(Array& array);
std::span<const std::byte> bytes_of(const Array& array);

/// Its inputs never change, even for a program that works in place. inputs() and outputs()
/// are on the host, wherever the kernels run.
class Workload {
 public:
  /// `inputs` are all of the program's, and `sizes` has a value for each of its sizes.
  Workload(std::shared_ptr<const ir::Program> program, std::vector<std::int64_t> sizes,
           std::vector<Array> inputs, Device device = Device::cpu());

  /// Random inputs on which `kernel` runs without a fault, and gives mostly finite results if any
  /// do. outputs() hold its answer. Throws ErrorCode::out_of_bounds if none is found. Inputs that
  /// have examples are copies of those.
  static Workload generate(const std::shared_ptr<const ir::Program>& program,
                           const std::vector<std::int64_t>& sizes, const Kernel& kernel,
                           const Examples& examples = {});
  /// The same with a function that computes a workload's outputs(). Its last call is for the
  /// workload that is returned.
  static Workload generate(const std::shared_ptr<const ir::Program>& program,
                           const std::vector<std::int64_t>& sizes, Device device,
                           const Examples& examples, const std::function<void(Workload&)>& run);

  [[nodiscard]] const ir::Program& program() const { return *program_; }
  [[nodiscard]] const std::vector<std::int64_t>& sizes() const { return sizes_; }
  [[nodiscard]] std::vector<Buffer> inputs() const { return {inputs_.begin(), inputs_.end()}; }
  [[nodiscard]] std::vector<Array>& outputs() { return outputs_; }
  /// Those that kernels are given.
  [[nodiscard]] std::vector<Buffer> resident_inputs() const;

  /// The kernel that run() and time() take.
  [[nodiscard]] Kernel bind(const Kernel& kernel) const;

  /// From now on, a kernel that needs a larger workspace is refused with ErrorCode::resource.
  void limit_workspace(std::size_t bytes) { workspace_limit_ = bytes; }

  /// Where an output that is declared in an input finds that input: in an array of its own, or in
  /// the output's.
  enum class Storage : std::uint8_t { apart, in_place };

  /// Computes outputs(), with poison in the workspace. Returns how long the call took on the CPU,
  /// and 0 on a GPU.
  Seconds run(const Kernel& bound, Storage storage = Storage::apart);

  /// Leaves outputs() unspecified.
  Timing time(const Kernel& bound, Seconds duration);

  /// The same, with the caches put into `state` before each call. The workspace is warm if any
  /// argument is.
  Timing time_in(const CacheState& state, CacheFlusher& flusher, const Kernel& bound,
                 Seconds duration);

 private:
  struct Arguments {
    std::vector<Buffer> inputs;
    std::vector<Buffer> outputs;
    CallOptions options;
  };

  [[nodiscard]] bool on_host() const { return device_ == Device::cpu(); }

  [[nodiscard]] std::vector<Buffer> resident_outputs();
  /// The inputs, of which each that holds a wanted output is copied to that output and lives there.
  std::vector<Buffer> inputs_in_place(const std::function<bool(const ir::TensorInfo&)>& wanted);

  void poison_workspace(std::span<std::byte> workspace) const;
  Arguments timed_arguments(const Kernel& bound);
  Arguments arguments(const Kernel& bound, const std::vector<Buffer>& all_inputs);

  std::shared_ptr<const ir::Program> program_;
  std::vector<std::int64_t> sizes_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  Device device_;
  /// Copies of the two above, unless the kernels run on the host.
  std::vector<DeviceArray> device_inputs_;
  std::vector<DeviceArray> device_outputs_;
  /// All kernels share it, so that none is timed while it touches fresh pages.
  std::optional<DeviceArray> workspace_;
  std::size_t workspace_limit_ = SIZE_MAX;
};

}  // namespace kiln::tuner
