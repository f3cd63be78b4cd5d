// Launching a sequence of kernels, as one graph once it has come before.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/cuda/driver.h"

namespace kiln::cuda {

/// For one sequence of kernels, and one thread at a time.
class Graphs {
 public:
  /// `addresses` are all that may differ in the kernels' parameters from one launch to the next. A
  /// stream that is being `captured` gets the kernels one by one. In the GPU's scope.
  void launch(int gpu, std::span<const KernelNode> kernels, const std::vector<void*>& addresses,
              Stream stream, bool captured);

 private:
  struct Replay {
    std::vector<void*> addresses;
    std::shared_ptr<GraphExecTag> graph;
  };

  GraphExecHandle graph_if_repeated(int gpu, std::span<const KernelNode> kernels,
                                    const std::vector<void*>& addresses);

  /// Several, for callers who alternate between buffers.
  std::array<Replay, 4> replays_;
  std::size_t newcomers_ = 0;
};

}  // namespace kiln::cuda
