#include "runtime/cuda/graphs.h"

#include <algorithm>

#include "runtime/cuda/fence.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/module.h"

namespace kiln::cuda {
namespace {

/// Launching a graph costs about as much as launching two kernels.
constexpr std::size_t kFewestInGraph = 3;

/// Built node by node, since capturing a stream would make another thread's wait for the GPU fail.
std::shared_ptr<GraphExecTag> graph_of(int gpu, std::span<const KernelNode> kernels) {
  GraphHandle created = nullptr;
  driver().create_graph(&created, 0);
  const auto graph = own(gpu, created, driver().destroy_graph);
  NodeHandle last = nullptr;
  for (const KernelNode& kernel : kernels) {
    const NodeHandle before = last;
    const bool first = before == nullptr;
    driver().add_kernel_node(&last, graph.get(), first ? nullptr : &before, first ? 0 : 1, &kernel);
  }
  GraphExecHandle instance = nullptr;
  driver().instantiate_graph(&instance, graph.get(), 0);
  return own(gpu, instance, driver().destroy_graph_exec);
}

}  // namespace

void Graphs::launch(int gpu, std::span<const KernelNode> kernels,
                    const std::vector<void*>& addresses, Stream stream, bool captured) {
  const bool replays = kernels.size() >= kFewestInGraph && !captured;
  if (const GraphExecHandle graph =
          replays ? graph_if_repeated(gpu, kernels, addresses) : nullptr) {
    driver().launch_graph(graph, stream);
  } else {
    for (const KernelNode& kernel : kernels) enqueue(kernel, stream);
  }
  note_work(gpu, stream);
}

// A graph holds its addresses, and the scalars that stand in for some, and costs many launches to
// make. So there is one only for those that have come before.
GraphExecHandle Graphs::graph_if_repeated(int gpu, std::span<const KernelNode> kernels,
                                          const std::vector<void*>& addresses) {
  const auto replay = std::ranges::find(replays_, addresses, &Replay::addresses);
  if (replay == replays_.end()) {
    Replay& oldest = replays_[newcomers_++ % replays_.size()];
    oldest.graph.reset();
    oldest.addresses = addresses;
    return nullptr;
  }
  if (!replay->graph) replay->graph = graph_of(gpu, kernels);
  return replay->graph.get();
}

}  // namespace kiln::cuda
