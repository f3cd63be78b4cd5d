#include "runtime/cuda/executable.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <exception>
#include <map>

#include "ir/loops.h"
#include "runtime/arguments.h"
#include "runtime/cuda/captures.h"
#include "runtime/cuda/faults.h"
#include "runtime/cuda/gpu.h"
#include "runtime/cuda/graphs.h"
#include "runtime/cuda/module.h"
#include "runtime/cuda/tensor_maps.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln::cuda {
namespace {

class GpuExecutable : public runtime::Executable {
 public:
  GpuExecutable(int gpu, const planner::Problem& problem, const Object& object)
      : Executable(Device::cuda(gpu), problem, kArgumentAlignment, kMemoryAlignment),
        argument_count(runtime::argument_count(program())),
        generated(object.generated),
        flags(gpu),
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

  std::int64_t count_binding(std::span<const std::int64_t> sizes, int) const override {
    return count(generated.binding_bytes, sizes);
  }

  std::vector<std::int64_t> count_constants(std::span<const std::int64_t> sizes) const override {
    std::vector<std::int64_t> each;
    each.reserve(generated.constant_bytes.size());
    for (const ir::Expr& bytes : generated.constant_bytes) each.push_back(count(bytes, sizes));
    return each;
  }

  std::unique_ptr<runtime::Launcher> launcher(runtime::LaunchConfig config) const override;

  int argument_count;
  Generated generated;
  std::map<std::string, FunctionHandle> functions;
  mutable FaultFlags flags;
  Module module;
};

class GpuLauncher final : public runtime::CodeLauncher {
 public:
  GpuLauncher(const GpuExecutable& executable, runtime::LaunchConfig config)
      : CodeLauncher(executable, std::move(config)),
        executable_(&executable),
        first_counter_(first_constant() + executable.generated.constant_bytes.size()),
        addresses_(first_counter_ + config_.sizes.size()),
        by_value_((executable.argument_count / kFlagsInWord) + 1) {
    for (const int argument : config_.by_value)
      by_value_[argument / kFlagsInWord] |= std::uint64_t{1} << (argument % kFlagsInWord);
    if (packs_) add(executable.generated.binding);
    if (computes_) add(executable.generated.call);
  }

  void check(const CallOptions& options) const override {
    if (!can_fault_) return;
    const Scope scope(gpu());
    if (is_capturing(options.stream)) {
      fail(ErrorCode::argument,
           "a kernel that checks positions as it runs cannot be captured in a graph, since Kiln "
           "would not know when to report a fault");
    }
    report_if_raised(*flag_for(options.stream));
  }

  void run(const runtime::Addresses& addresses, const CallOptions& options) override {
    check(options);
    const Scope scope(gpu());
    const bool captured = is_capturing(options.stream);
    aim(addresses, options.stream, captured);
    graphs_.launch(gpu(), kernels_, addresses_, options.stream, captured);
    watch_for_faults();
  }

  // The kernels' parameters point at the sizes and the formulas, but a graph holds their values.
  void set_counter(int size, std::int64_t value) override {
    CodeLauncher::set_counter(size, value);
    for (const auto& [formula, result] : counted_formulas_)
      *result = ir::evaluate_size(formula, config_.sizes);
    addresses_[first_counter_ + size] = std::bit_cast<void*>(value);
  }

  /// Points its kernels at these addresses, for a launch on `stream`. In the GPU's scope.
  void aim(const runtime::Addresses& addresses, Stream stream, bool captured) {
    if (captured) {
      share_with_capture(stream, std::make_shared<std::pair<Module, std::shared_ptr<const void>>>(
                                     executable_->module, config_.constants));
    }
    flag_ = can_fault_ ? flag_for(stream) : nullptr;
    addresses_[kWorkspace] = addresses.workspace;
    std::ranges::copy(constants_in(addresses), addresses_.begin() + first_constant());
    addresses_[kFault] = flag_ ? address_of(*flag_) : nullptr;
    std::copy_n(addresses.arguments, executable_->argument_count, &addresses_[kFirstArgument]);
    for (auto& [encoder, memory] : maps_) encoder.point_at(*memory);
  }

  /// Once its kernels have been queued.
  void watch_for_faults() const {
    if (flag_) watch(flag_, config_.sizes);
  }

  [[nodiscard]] int gpu() const { return executable_->device().ordinal(); }
  [[nodiscard]] const std::vector<KernelNode>& kernels() const { return kernels_; }
  [[nodiscard]] const std::vector<void*>& addresses() const { return addresses_; }

 private:
  /// Places in `addresses_`. The constants follow the arguments, and then the sizes that are
  /// counters.
  enum : std::uint8_t { kWorkspace, kFault, kFirstArgument };
  [[nodiscard]] int first_constant() const { return kFirstArgument + executable_->argument_count; }

  struct Map {
    MapEncoder encoder;
    void** memory;
  };

  [[nodiscard]] std::shared_ptr<Flag> flag_for(Stream stream) const {
    const auto* general = static_cast<const GpuExecutable*>(config_.general);
    return (general != nullptr ? general : executable_)->flags.flag_for(stream, config_.program);
  }

  void add(const std::vector<Launch>& launches) {
    bool is_done = false;
    for (const Launch& launch : launches) {
      if (launch.is_fallback && is_done) continue;
      expect(!uses_counter(launch.blocks, *config_.program), "a grid changes from step to step");
      const std::int64_t blocks = count(launch.blocks, config_.sizes);
      const std::size_t first_map = maps_.size();
      is_done = blocks > 0 && add_maps(launch);
      if (!is_done) continue;
      std::vector<void*>& parameters = parameters_.emplace_back();
      for (const Parameter& parameter : launch.parameters) {
        if (parameter.kind == Parameter::Kind::map) {
          parameters.push_back(maps_[first_map + parameter.number].encoder.descriptor());
        } else if (parameter.kind == Parameter::Kind::formula) {
          const ir::Expr& formula = launch.formulas.at(parameter.number);
          parameters.push_back(&formulas_.emplace_back(ir::evaluate_size(formula, config_.sizes)));
          if (uses_counter(formula, *config_.program))
            counted_formulas_.emplace_back(formula, &formulas_.back());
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
      case Parameter::Kind::constants: return &addresses_.at(first_constant() + parameter.number);
      case Parameter::Kind::fault: return &addresses_[kFault];
      case Parameter::Kind::by_value: return &by_value_.at(parameter.number);
      case Parameter::Kind::formula:
      case Parameter::Kind::map: break;
    }
    internal_error("a kernel's parameter is of no known kind");
  }

  const GpuExecutable* executable_;
  std::size_t first_counter_;
  std::vector<void*> addresses_;
  std::vector<std::uint64_t> by_value_;
  std::deque<Map> maps_;
  std::deque<std::int64_t> formulas_;
  /// For each kernel, where its parameters' values lie in the five above.
  std::vector<std::vector<void*>> parameters_;
  std::vector<std::pair<ir::Expr, std::int64_t*>> counted_formulas_;
  std::vector<KernelNode> kernels_;
  bool can_fault_ = false;
  std::shared_ptr<Flag> flag_;
  Graphs graphs_;
};

class GpuChain final : public runtime::Chain {
 public:
  explicit GpuChain(std::span<runtime::Launcher* const> launchers) {
    for (runtime::Launcher* launcher : launchers) {
      const GpuLauncher& step = *steps_.emplace_back(&dynamic_cast<GpuLauncher&>(*launcher));
      kernels_.insert(kernels_.end(), step.kernels().begin(), step.kernels().end());
    }
  }

  // One fault may lead to others in later steps. Only the first is reported, and all are cleared.
  void check(const CallOptions& options) const override {
    std::exception_ptr first;
    for (const GpuLauncher* step : steps_) {
      try {
        step->check(options);
      } catch (const Error&) {
        if (!first) first = std::current_exception();
      }
    }
    if (first) std::rethrow_exception(first);
  }

  void run(std::span<const runtime::Addresses> addresses, const CallOptions& options) override {
    check(options);
    const int gpu = steps_.front()->gpu();
    const Scope scope(gpu);
    const bool captured = is_capturing(options.stream);
    addresses_.clear();
    for (std::size_t n = 0; GpuLauncher * step : steps_) {
      step->aim(addresses[n++], options.stream, captured);
      addresses_.insert(addresses_.end(), step->addresses().begin(), step->addresses().end());
    }
    graphs_.launch(gpu, kernels_, addresses_, options.stream, captured);
    for (const GpuLauncher* step : steps_) step->watch_for_faults();
  }

 private:
  std::vector<GpuLauncher*> steps_;
  std::vector<KernelNode> kernels_;
  std::vector<void*> addresses_;
  Graphs graphs_;
};

std::unique_ptr<runtime::Launcher> GpuExecutable::launcher(runtime::LaunchConfig config) const {
  return std::make_unique<GpuLauncher>(*this, std::move(config));
}

}  // namespace

std::shared_ptr<const runtime::Executable> load_executable(int gpu, const planner::Problem& problem,
                                                           const Object& object) {
  return std::make_shared<const GpuExecutable>(gpu, problem, object);
}

std::unique_ptr<runtime::Chain> make_chain(std::span<runtime::Launcher* const> launchers) {
  return std::make_unique<GpuChain>(launchers);
}

}  // namespace kiln::cuda
