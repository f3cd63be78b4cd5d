#include "runtime/cuda/executable.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>

#include "runtime/arguments.h"
#include "runtime/cuda/captures.h"
#include "runtime/cuda/faults.h"
#include "runtime/cuda/fence.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/tensor_maps.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::cuda {
namespace {

/// Launching a graph costs about as much as launching two kernels.
constexpr std::size_t kFewestInGraph = 3;

using Graph = std::shared_ptr<GraphExecTag>;

/// Built node by node, since capturing a stream would make another thread's wait for the GPU fail.
Graph chain(int gpu, std::span<const KernelNode> kernels) {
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

class GpuExecutable : public runtime::Executable {
 public:
  GpuExecutable(int gpu, const planner::Problem& problem, const Object& object)
      : Executable(Device::cuda(gpu), problem, kArgumentAlignment, kMemoryAlignment),
        argument_count(runtime::argument_count(program())),
        generated(object.generated),
        flags(gpu, problem.program),
        module(gpu, object.binary) {
    std::map<std::string, std::int64_t> shared_bytes;
    for (const auto* launches : {&generated.binding, &generated.call}) {
      for (const Launch& launch : *launches) {
        shared_bytes[launch.function] =
            std::max(shared_bytes[launch.function], launch.shared_bytes);
      }
    }
    for (const auto& [name, bytes] : shared_bytes) functions[name] = module.function(name, bytes);
  }

  std::int64_t count_workspace(std::span<const std::int64_t> sizes, int) const override {
    return count(generated.workspace_bytes, sizes);
  }

  std::int64_t count_constants(std::span<const std::int64_t> sizes, int) const override {
    return count(generated.constant_bytes, sizes);
  }

  std::unique_ptr<runtime::Launcher> launcher(runtime::LaunchConfig config) const override;

  int argument_count;
  Generated generated;
  std::map<std::string, FunctionHandle> functions;
  mutable FaultFlags flags;
  Module module;
};

class GpuLauncher : public runtime::Launcher {
 public:
  GpuLauncher(const GpuExecutable& executable, runtime::LaunchConfig config)
      : executable_(&executable),
        config_(std::move(config)),
        addresses_(kFirstArgument + executable.argument_count),
        by_value_((executable.argument_count / kFlagsInWord) + 1) {
    for (const int argument : config_.by_value)
      by_value_[argument / kFlagsInWord] |= std::uint64_t{1} << (argument % kFlagsInWord);
    if (config_.packs) add(executable.generated.binding);
    if (config_.computes) add(executable.generated.call);
  }

  void check(const CallOptions& options) const override {
    if (!can_fault_) return;
    const Scope scope(gpu());
    if (is_capturing(options.stream)) {
      fail(ErrorCode::argument,
           "a kernel that checks positions as it runs cannot be captured in a graph, since Kiln "
           "would not know when to report a fault");
    }
    report_if_raised(*flags().flag_for(options.stream));
  }

  void run(const runtime::Addresses& addresses, const CallOptions& options) override {
    check(options);
    const Scope scope(gpu());
    const bool captured = is_capturing(options.stream);
    if (captured) {
      share_with_capture(options.stream,
                         std::make_shared<std::pair<Module, std::shared_ptr<const void>>>(
                             executable_->module, config_.constants));
    }
    const bool replays = kernels_.size() >= kFewestInGraph && !captured;
    const std::shared_ptr<Flag> flag = can_fault_ ? flags().flag_for(options.stream) : nullptr;
    addresses_[kWorkspace] = addresses.workspace;
    addresses_[kConstants] = addresses.constants;
    addresses_[kFault] = flag ? address_of(*flag) : nullptr;
    std::copy_n(addresses.arguments, executable_->argument_count, &addresses_[kFirstArgument]);
    for (auto& [encoder, memory] : maps_) encoder.point_at(*memory);

    if (const GraphExecHandle graph = replays ? graph_if_repeated() : nullptr) {
      driver().launch_graph(graph, options.stream);
    } else {
      for (const KernelNode& kernel : kernels_) enqueue(kernel, options.stream);
    }
    note_work(gpu(), options.stream);
    if (flag) watch(flag, config_.sizes);
  }

 private:
  /// Places in `addresses_`.
  enum : std::uint8_t { kWorkspace, kConstants, kFault, kFirstArgument };

  struct Map {
    MapEncoder encoder;
    void** memory;
  };

  struct Replay {
    std::vector<void*> addresses;
    Graph graph;
  };

  [[nodiscard]] FaultFlags& flags() const {
    return (config_.general != nullptr ? static_cast<const GpuExecutable*>(config_.general)
                                       : executable_)
        ->flags;
  }

  [[nodiscard]] int gpu() const { return executable_->device().ordinal(); }

  void add(const std::vector<Launch>& launches) {
    bool is_done = false;
    for (const Launch& launch : launches) {
      if (launch.is_fallback && is_done) continue;
      const std::int64_t blocks = count(launch.blocks, config_.sizes);
      const std::size_t first_map = maps_.size();
      is_done = blocks > 0 && add_maps(launch);
      if (!is_done) continue;
      std::vector<void*>& parameters = parameters_.emplace_back();
      for (const Parameter& parameter : launch.parameters) {
        if (parameter.kind == Parameter::Kind::map) {
          parameters.push_back(maps_[first_map + parameter.number].encoder.descriptor());
        } else if (parameter.kind == Parameter::Kind::formula) {
          parameters.push_back(&formulas_.emplace_back(
              ir::evaluate_size(launch.formulas.at(parameter.number), config_.sizes)));
        } else {
          parameters.push_back(place_of(parameter));
        }
        can_fault_ = can_fault_ || parameter.kind == Parameter::Kind::fault;
      }
      kernels_.push_back({.function = executable_->functions.at(launch.function),
                          .grid = {static_cast<unsigned>(blocks), 1, 1},
                          .block = {static_cast<unsigned>(launch.threads), 1, 1},
                          .shared_bytes = static_cast<unsigned>(launch.shared_bytes),
                          .parameters = parameters.data()});
    }
  }

  /// Adds all of them or none.
  bool add_maps(const Launch& launch) {
    std::vector<Map> maps;
    for (const TensorMap& map : launch.maps) {
      const auto encoder = MapEncoder::of(map, config_.sizes, config_.strides);
      if (!encoder) {
        log_step(launch.function + " falls back to mma.sync: TMA cannot take this call's layout");
        return false;
      }
      maps.push_back({*encoder, static_cast<void**>(place_of(map.memory))});
    }
    for (Map& map : maps) maps_.push_back(std::move(map));
    return true;
  }

  void* place_of(const Parameter& parameter) {
    switch (parameter.kind) {
      case Parameter::Kind::argument: return &addresses_.at(kFirstArgument + parameter.number);
      case Parameter::Kind::size: return &config_.sizes.at(parameter.number);
      case Parameter::Kind::stride: return &config_.strides.at(parameter.number);
      case Parameter::Kind::workspace: return &addresses_[kWorkspace];
      case Parameter::Kind::constants: return &addresses_[kConstants];
      case Parameter::Kind::fault: return &addresses_[kFault];
      case Parameter::Kind::by_value: return &by_value_.at(parameter.number);
      case Parameter::Kind::formula:
      case Parameter::Kind::map: break;
    }
    internal_error("a kernel's parameter is of no known kind");
  }

  /// A graph holds its addresses, and the scalars that stand in for some, and costs many launches
  /// to make. So there is one only for those that have come before.
  GraphExecHandle graph_if_repeated() {
    const auto replay = std::ranges::find(replays_, addresses_, &Replay::addresses);
    if (replay == replays_.end()) {
      Replay& oldest = replays_[newcomers_++ % replays_.size()];
      oldest.graph.reset();
      oldest.addresses = addresses_;
      return nullptr;
    }
    if (!replay->graph) replay->graph = chain(gpu(), kernels_);
    return replay->graph.get();
  }

  const GpuExecutable* executable_;
  runtime::LaunchConfig config_;
  std::vector<void*> addresses_;
  std::vector<std::uint64_t> by_value_;
  std::deque<Map> maps_;
  std::deque<std::int64_t> formulas_;
  /// For each kernel, where its parameters' values lie in the five above.
  std::vector<std::vector<void*>> parameters_;
  std::vector<KernelNode> kernels_;
  bool can_fault_ = false;
  /// Several, for callers who alternate between buffers.
  std::array<Replay, 4> replays_;
  std::size_t newcomers_ = 0;
};

std::unique_ptr<runtime::Launcher> GpuExecutable::launcher(runtime::LaunchConfig config) const {
  return std::make_unique<GpuLauncher>(*this, std::move(config));
}

}  // namespace

std::shared_ptr<const runtime::Executable> load_executable(int gpu, const planner::Problem& problem,
                                                           const Object& object) {
  return std::make_shared<const GpuExecutable>(gpu, problem, object);
}

}  // namespace kiln::cuda
