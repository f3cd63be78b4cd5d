// Running the steps of a partition as one call, in one workspace.
#pragma once

#include <memory>
#include <vector>

#include "parts/partition.h"
#include "runtime/launcher.h"
#include "runtime/signature.h"

namespace kiln::runtime {

/// For each tensor: its place among the program's arguments, or -1.
std::vector<int> arguments_by_tensor(const ir::Program& program);

/// What a call of the whole means for its steps. All three must outlive it.
class StepLayouts {
 public:
  StepLayouts(const parts::Partition& partition, const CallLayout& whole);

  [[nodiscard]] CallLayout of(const parts::Step& step) const;
  /// False if it is in a loop with no steps. The sizes then need not suit it.
  [[nodiscard]] bool runs(std::size_t step) const { return repetitions_[step] > 0; }

 private:
  const parts::Partition& partition_;
  const CallLayout& whole_;
  std::vector<std::int64_t> sizes_;
  std::vector<double> repetitions_;
  std::vector<int> arguments_;
  /// For each argument: where its strides start in the layout.
  std::vector<std::size_t> first_strides_;
};

/// There is a launcher for each step, or null for one that is not to run. The workspace holds the
/// slots, the one piece that the steps use in turn, and a piece for each step of a loop that packs
/// constants, which it does only once.
std::unique_ptr<Launcher> sequence_of(const Signature& whole, const parts::Partition& partition,
                                      const CallLayout& layout,
                                      std::vector<std::unique_ptr<Launcher>> launchers);

/// The workspace of such a sequence once the constants are bound, if no step needs more than
/// `scratch_bytes` of its own.
std::size_t bound_workspace_bytes(const parts::Partition& partition,
                                  std::span<const std::int64_t> sizes, std::size_t scratch_bytes,
                                  std::size_t alignment);

}  // namespace kiln::runtime
