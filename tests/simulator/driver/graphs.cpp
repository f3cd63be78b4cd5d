// Graphs, whether captured from streams or built node by node.

#include <set>
#include <utility>

#include "tests/simulator/driver/state.h"

namespace simulator {
namespace {

// The given nodes and all that they depend on, each after its dependencies, but otherwise the
// newest first, so that a missing edge shows.
std::vector<Handle> running_order(const Graph& graph, std::vector<Handle> stack) {
  std::vector<Handle> order;
  std::set<Handle> entered;
  std::set<Handle> placed;
  while (!stack.empty()) {
    const Handle node = stack.back();
    if (entered.insert(node).second) {
      const std::vector<Handle>& after = graph.nodes.at(node).after;
      const std::set<Handle> oldest_first(after.begin(), after.end());
      stack.insert(stack.end(), oldest_first.begin(), oldest_first.end());
      continue;
    }
    stack.pop_back();
    if (placed.insert(node).second) order.push_back(node);
  }
  return order;
}

std::vector<Handle> nodes_of(const Graph& graph) {
  std::vector<Handle> nodes;
  for (const auto& [handle, node] : graph.nodes) nodes.push_back(handle);
  return nodes;
}

thread_local int thread_mode = kGlobalCapture;

// The rule of cuThreadExchangeStreamCaptureMode's documentation.
bool prohibits_this_thread(const Capture& capture) {
  if (capture.ended || thread_mode == kRelaxedCapture) return false;
  if (capture.thread == std::this_thread::get_id()) return capture.mode != kRelaxedCapture;
  return capture.mode == kGlobalCapture && thread_mode == kGlobalCapture;
}

}  // namespace

void Process::check_unsafe(const char* function) {
  bool prohibited = false;
  for (const std::shared_ptr<Capture>& capture : captures) {
    if (prohibits_this_thread(*capture)) capture->invalidated = prohibited = true;
  }
  if (prohibited)
    throw Fault{kCaptureUnsupported, std::string(function) + " invalidates a capture"};
}

Status cuThreadExchangeStreamCaptureMode(int* mode) {
  return call(Needs::kInit, [&](State&) {
    require(output(mode) >= kGlobalCapture && *mode <= kRelaxedCapture);
    std::swap(*mode, thread_mode);
  });
}

Status cuStreamBeginCapture_v2(Handle stream, int mode) {
  return call([&](State& state) {
    require(mode >= kGlobalCapture && mode <= kRelaxedCapture);
    require(stream > kLegacyStream, kCaptureUnsupported);
    Stream& origin = state.stream(stream);
    require(!origin.capturing(), kIllegalState);
    origin.capture = std::make_shared<Capture>(
        Capture{.graph = state.process.graphs.add({}), .origin = stream, .mode = mode});
    state.process.captures.push_back(origin.capture);
    origin.last_nodes.clear();
  });
}

Status cuStreamEndCapture(Handle stream, Handle* graph) {
  return call([&](State& state) {
    output(graph) = 0;
    const Stream& origin = state.stream(stream);
    require(origin.capturing(), kIllegalState);
    Capture& capture = *origin.capture;
    require(capture.origin == stream, kCaptureUnmatched);
    require(capture.mode == kRelaxedCapture || capture.thread == std::this_thread::get_id(),
            kCaptureWrongThread);
    capture.ended = true;
    std::erase(state.process.captures, origin.capture);
    Graph made = std::move(state.process.graphs.get(capture.graph));
    state.process.graphs.remove(capture.graph);
    require(!capture.invalidated, kCaptureInvalidated);
    require(running_order(made, origin.last_nodes).size() == made.nodes.size(), kCaptureUnjoined);
    state.process.graphs[*graph = capture.graph] = std::move(made);
  });
}

Status cuStreamIsCapturing(Handle stream, int* state) {
  return call([&](State& driver) {
    const Stream& asked = driver.stream(stream);
    for (const auto& [handle, other] : driver.streams)
      require(stream > kLegacyStream || !other.blocking || !other.capturing(), kCaptureImplicit);
    output(state) = !asked.capturing() ? 0 : asked.capture->invalidated ? 2 : 1;
  });
}

Status cuStreamGetCaptureInfo_v2(Handle stream, int* state, uint64_t* id, Handle* graph,
                                 const Handle** last_nodes, size_t* count) {
  if (const Status status = cuStreamIsCapturing(stream, state); status || *state != 1)
    return status;
  return call([&](State& driver) {
    const Stream& asked = driver.stream(stream);
    if (id) *id = asked.capture->graph;
    if (graph) *graph = asked.capture->graph;
    if (last_nodes) *last_nodes = asked.last_nodes.data();
    if (count) *count = asked.last_nodes.size();
  });
}

// The destructor runs under the driver's lock, so one that calls the driver, as none may, hangs.
Status cuUserObjectCreate(Handle* object, void* pointer, void (*destroy)(void*), unsigned count,
                          unsigned flags) {
  return call(Needs::kInit, [&](State& state) {
    require(object && destroy && count > 0 && flags == 1);
    require(count == 1, kNotSupported);
    *object = state.process.user_objects.add({pointer, destroy});
  });
}

Status cuGraphRetainUserObject(Handle graph, Handle object, unsigned count, unsigned flags) {
  constexpr unsigned kMove = 1;
  return call(Needs::kInit, [&](State& state) {
    require(count == 1 && flags <= kMove);
    state.process.graphs.get(graph).user_objects.push_back(state.process.user_objects.get(object));
    if (flags == kMove) state.process.user_objects.remove(object);
  });
}

Status cuGraphCreate(Handle* graph, unsigned flags) {
  return call(Needs::kInit, [&](State& state) {
    require(graph && flags == 0);
    *graph = state.process.graphs.add({});
  });
}

Status cuGraphDestroy(Handle graph) {
  return call(Needs::kInit, [&](State& state) { state.process.graphs.remove(graph); });
}

Status cuGraphGetNodes(Handle graph, Handle* nodes, size_t* count) {
  return call(Needs::kInit, [&](State& state) {
    const std::vector<Handle> all = nodes_of(state.process.graphs.get(graph));
    output(count) = nodes ? std::min(output(count), all.size()) : all.size();
    if (nodes) std::copy_n(all.begin(), *count, nodes);
  });
}

Status cuGraphAddKernelNode(Handle* node, Handle graph, const Handle* after, size_t count,
                            const KernelNode* kernel) {
  return call([&](State& state) {
    require(node && kernel && (after || count == 0));
    auto& nodes = state.process.graphs.get(graph).nodes;
    const std::set<Handle> earlier(after, after + count);
    require(earlier.size() == count);
    for (Handle other : earlier) require(nodes.contains(other));
    Work work = state.prepare_launch(*kernel);
    nodes[*node = new_handle()] = {std::move(work), {earlier.begin(), earlier.end()}, true};
  });
}

Status cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* after, size_t count,
                               const KernelNode* kernel) {
  return cuGraphAddKernelNode(node, graph, after, count, kernel);
}

Status cuGraphInstantiateWithFlags(Handle* executable, Handle graph, uint64_t flags) {
  return call([&](State& state) {
    require(executable && flags == 0);
    *executable = state.process.executables.add(state.process.graphs.get(graph));
  });
}

Status cuGraphExecKernelNodeSetParams(Handle executable, Handle node, const KernelNode* kernel) {
  return call([&](State& state) {
    auto& nodes = state.process.executables.get(executable).nodes;
    require(kernel && nodes.contains(node) && nodes[node].is_kernel);
    if (std::ranges::none_of(state.process.graphs,
                             [&](auto& entry) { return entry.second.nodes.contains(node); })) {
      throw Fault{kInvalidValue, "a node is used after its graph was destroyed"};
    }
    nodes[node].work = state.prepare_launch(*kernel);
  });
}

Status cuGraphExecKernelNodeSetParams_v2(Handle executable, Handle node, const KernelNode* kernel) {
  return cuGraphExecKernelNodeSetParams(executable, node, kernel);
}

Status cuGraphExecDestroy(Handle executable) {
  return call(Needs::kInit, [&](State& state) {
    state.process.check_unsafe("cuGraphExecDestroy");
    state.process.executables.remove(executable);
  });
}

Status cuGraphLaunch(Handle executable, Handle stream) {
  return call([&](State& state) {
    const Graph& graph = state.process.executables.get(executable);
    require(!state.stream(stream).capturing(), kCaptureUnsupported);
    // A copy, since an update must not change launches that are already queued.
    state.submit(stream, [&state, graph] {
      ++state.process.totals.graph_launches;
      for (Handle node : running_order(graph, nodes_of(graph))) graph.nodes.at(node).work();
    });
  });
}

}  // namespace simulator
