#include "codegen/cuda/plan/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "codegen/cuda/plan/scatters.h"
#include "ir/algebra/print.h"
#include "support/stack.h"
#include "support/types.h"

namespace kiln::cuda::codegen {
namespace {

using ir::Op;

std::string counted(std::string_view count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == "1" ? "" : "s");
}

std::string counted(std::int64_t count, std::string_view noun) {
  return counted(std::to_string(count), noun);
}

std::int64_t threads_in(int mask) {
  return std::int64_t{1} << std::popcount(static_cast<unsigned>(mask));
}

// Of an expression of sizes, and of the loops that have these names.
std::string text_of(const Expr& expr, const tile::Module& module,
                    const std::map<int, std::string>& loops = {}) {
  return to_text(expr, [&](const Expr& node) {
    if (node->op == Op::index) return loops.at(static_cast<int>(node->value));
    if (node->op == Op::size) return module.program->sizes[node->value].name;
    if (node->op == Op::require) return module.program->tensors[node->value].name;
    return module.buffers[node->value].name;
  });
}

class KernelPrinter {
 public:
  explicit KernelPrinter(const KernelPlan& plan) : plan_(plan) {}

  std::string run(std::string_view when) {
    section(fmt::format("kernel {}{}", plan_.name, when), [&] {
      if (const tile::Sort* sort = plan_.kernel->sort()) {
        return line(fmt::format("sorts {} of {} keys: tiles in shared memory, then merges",
                                counted(text_of(sort->rows, plan_.module), "row"),
                                text_of(sort->length, plan_.module)));
      }
      if (plan_.is_fallback) line("runs only in calls for which TMA cannot address an operand");
      if (!plan_.why_not_wgmma.empty()) line("not on wgmma: " + plan_.why_not_wgmma);
      if (!plan_.why_no_cluster.empty()) line("not in clusters: " + plan_.why_no_cluster);
      print_launch();
      print_grid();
      section("buffers", [&] { print_buffers(); });
      if (plan_.tma_pipelines.empty()) return section("steps", [&] { print(plan_.steps.body); });
      section("producer", [&] { print(plan_.steps.producer); });
      section("consumers", [&] { print(plan_.steps.body); });
    });
    return text_;
  }

 private:
  void line(std::string_view text) { text_ += fmt::format("{:{}}{}\n", "", indent_, text); }

  void section(std::string_view title, const std::function<void()>& body) {
    line(fmt::format("{}:", title));
    indent_ += 2;
    body();
    indent_ -= 2;
  }

  [[nodiscard]] std::string show(const Expr& expr) const {
    return text_of(expr, plan_.module, loops_);
  }

  [[nodiscard]] const std::string& name_of(int buffer) const {
    return plan_.module.buffers[buffer].name;
  }

  std::string enter(const tile::Loop& loop) {
    loops_[loop.index] = loop.name;
    return fmt::format("{} < {}", loop.name, show(loop.count));
  }

  void print_launch() {
    const LaunchShape& launch = plan_.launch;
    std::string text =
        fmt::format("launch: {} of {} threads, {} bytes of shared memory",
                    counted(show(launch.blocks), "block"), launch.threads, plan_.shared_bytes);
    if (as_integer(plan_.scratch_bytes) != 0)
      text += fmt::format(", {} bytes of scratch", show(plan_.scratch_bytes));
    if (launch.blocks_per_sm > 0)
      text += fmt::format(", registers for {} per SM", counted(launch.blocks_per_sm, "block"));
    line(text);
    if (plan_.tma_pipelines.empty()) return;
    text = "warpgroups: 1 producer, " +
           counted(plan_.distributions.threads / kWarpgroupSize, "consumer");
    if (launch.consumer_registers > 0) {
      text += fmt::format(", with {} and {} registers a thread", kProducerRegisters,
                          launch.consumer_registers);
    }
    line(text);
  }

  void print_grid() {
    const std::vector<tile::Loop>& grid = plan_.kernel->grid;
    if (grid.empty()) return;
    std::vector<std::string> parts;
    for (const tile::Loop& loop : grid) parts.push_back(enter(loop));
    const BlockOrder& order = plan_.launch.order;
    if (order.longest_first)
      parts.push_back("longest first along " + grid[*order.longest_first].name);
    if (const auto& cluster = plan_.cluster)
      parts.push_back(
          fmt::format("in clusters of {} along {}", cluster->blocks, grid[cluster->loop].name));
    if (order.is_banded) parts.push_back(fmt::format("in bands of {} rows", kBandRows));
    if (plan_.launch.has_grid_stride_loop) parts.emplace_back("by a grid-stride loop");
    line(fmt::format("grid: {}", fmt::join(parts, ", ")));
  }

  void print_buffers() {
    std::vector<std::pair<std::string, std::string>> rows;
    for (const int buffer : tile::buffers_in(plan_.kernel->body))
      rows.emplace_back(declaration(buffer), place_of(buffer));
    if (plan_.allreduce_bytes > 0)
      rows.emplace_back("(allreduce)", fmt::format("shared at 0, {} bytes", plan_.allreduce_bytes));
    for (const TmaPipeline& pipeline : plan_.tma_pipelines) {
      rows.emplace_back(fmt::format("({})", pipeline.name),
                        fmt::format("shared at {}, {} full and {} empty mbarriers",
                                    pipeline.barriers, pipeline.stages, pipeline.stages));
    }
    std::size_t width = 0;
    for (const auto& row : rows) width = std::max(width, row.first.size());
    for (const auto& [what, where] : rows) line(fmt::format("{:{}}  {}", what, width, where));
  }

  [[nodiscard]] std::string declaration(int number) const {
    const tile::Buffer& buffer = plan_.module.buffers[number];
    std::vector<std::string> shape;
    for (const Expr& extent : buffer.shape) shape.push_back(show(extent));
    return fmt::format("{}: {}[{}]", buffer.name, to_string(buffer.type), fmt::join(shape, ", "));
  }

  [[nodiscard]] std::string place_of(int buffer) const {
    const Placement& placement = plan_.placements[buffer];
    if (placement.space == MemorySpace::registers) return "registers";
    if (placement.space == MemorySpace::scratch) return "scratch at " + show(placement.offset);
    if (placement.space == MemorySpace::shared)
      return fmt::format("shared at {}, {}", show(placement.offset), shared_layout(buffer));
    return plan_.written.contains(plan_.storage_of(buffer)) ? "global, written" : "global";
  }

  [[nodiscard]] std::string shared_layout(int buffer) const {
    const auto staged = [](int stages, std::int64_t bytes) {
      return fmt::format("{} of {} bytes", counted(stages, "stage"), bytes);
    };
    if (const auto [pipeline, box] = plan_.box_of(buffer); box != nullptr) {
      return fmt::format("{}, swizzled, by TMA from {}{}", staged(pipeline->stages, box->bytes()),
                         name_of(box->source), box->multicast ? ", multicast" : "");
    }
    const Placement& placement = plan_.placements[buffer];
    std::string text = placement.pipeline ? staged(plan_.pipelines[*placement.pipeline].stages,
                                                   placement.stage_bytes)
                                          : fmt::format("{} bytes", placement.stage_bytes);
    if (placement.swizzle) text += ", swizzled";
    if (placement.shape.size() > 1 &&
        as_integer(placement.strides.end()[-2]) != placement.shape.back())
      text += ", rows padded to " + show(placement.strides.end()[-2]);
    if (placement.is_zero_filled) text += ", zero-filled";
    return text;
  }

  void print(std::span<const Step> steps) {
    for (const Step& step : steps) std::visit([&](const auto& one) { print(one); }, step);
  }

  void print(const Barrier& barrier) {
    std::vector<std::string_view> names;
    for (const int buffer : barrier.buffers) names.emplace_back(name_of(buffer));
    line(fmt::format("barrier, for {}", fmt::join(names, ", ")));
  }

  std::string enter(const tile::Loop& loop, const Phase& phase) {
    const std::string whole = "for " + enter(loop);
    const auto& [begin, end] = phase.trips;
    const std::string part = fmt::format("for {} in [{}, {})", loop.name, show(begin), show(end));
    return (as_integer(begin) == 0 && end == loop.count ? whole : part) +
           (phase.is_interior ? ", with no masks" : "");
  }

  void print(const PlainLoop& step) {
    for (const Phase& phase : step.phases)
      section(enter(*step.loop, phase), [&] { print(phase.body); });
  }

  void print(const PipelinedLoop& step) {
    const Pipeline& pipeline = plan_.pipelines[step.pipeline];
    for (const Phase& phase : step.phases) {
      section(fmt::format("{}, in {} stages", enter(*pipeline.loop, phase), pipeline.stages), [&] {
        line("barrier, for the oldest stage");
        section(fmt::format("{} ahead{}", counted(pipeline.stages - 1, "trip"),
                            pipeline.is_asynchronous ? ", with cp.async" : ""),
                [&] {
                  for (const ComputeStep& fetch : step.fetches) print(fetch);
                });
        print(phase.body);
      });
    }
  }

  void print(const OverlappedLoop& step) {
    constexpr std::size_t kSteps = OverlappedLoop::kProductSteps;
    for (const Phase& phase : step.phases) {
      const std::span<const Step> body = phase.body;
      section(enter(*step.loop, phase), [&] {
        print(body.first(body.size() - kSteps));
        section("1 trip late, beside the steps after the first product",
                [&] { print(body.last(kSteps)); });
      });
    }
  }

  void print(const StageStep& step) {
    using enum StageStep::Action;
    const char* verb = step.action == fill      ? "fill"
                       : step.action == acquire ? "acquire"
                                                : "release";
    line(fmt::format("{} {}", verb, plan_.tma_pipelines[step.tma_pipeline].name));
  }

  void print(const MainLoop& step) {
    const std::string& name = plan_.tma_pipelines[step.tma_pipeline].name;
    section("for " + enter(*step.loop), [&] {
      line("acquire " + name);
      print(step.product);
      line("release " + name + (step.product.stays_in_flight ? ", one trip late" : ""));
    });
  }

  void print(const ComputeStep& step) {
    const tile::Compute& compute = *step.compute;
    line(fmt::format("compute {}: {}", compute.name, layout_of(compute)));
    indent_ += 2;
    if (const auto& product = plan_.distribution_of(compute).product)
      line(instruction_of(*product) + (step.stays_in_flight ? ", left in flight" : ""));
    if (step.is_guarded()) line("takes apart the terms that are not finite");
    print(step.accumulation);
    if (step.is_serial) {
      line("updates by one thread");
    } else if (compute.scatters && as_atomic_update(compute.stores[0])) {
      line("atomic updates");
    }
    if (step.has_barrier_before_stores || step.has_barrier_before_saves)
      line("barrier between its loads and its stores");
    indent_ -= 2;
  }

  void print(const Accumulation& accumulation) {
    if (const int lanes = accumulation.thread_mask % kWarpSize; lanes != 0)
      line(fmt::format("allreduce over {} lanes, by shuffles", threads_in(lanes)));
    if (const int warps = accumulation.thread_mask / kWarpSize; warps != 0)
      line(fmt::format("allreduce over {} warps, between two barriers", threads_in(warps)));
    if (!accumulation.totalled.empty())
      line(fmt::format("adds to a wide total every {} passes", accumulation.passes_per_run));
  }

  // For each axis: threads by points a thread, and by passes if those do not cover it.
  [[nodiscard]] std::string layout_of(const tile::Compute& compute) const {
    const Distribution& distribution = plan_.distribution_of(compute);
    const ThreadLayout& layout = distribution.layout;
    std::vector<std::string> parts;
    for (const int axis : compute.order) {
      const std::int64_t width = distribution.widths[axis];
      if (width == 1) continue;
      parts.push_back(fmt::format("{} {}x{}", compute.axes[axis].name,
                                  threads_in(layout.thread_mask(axis)),
                                  layout.offsets(axis).size()));
      if (distribution.covers(axis)) continue;
      parts.back() += width == kUnbounded
                          ? " in passes"
                          : fmt::format(" in {} passes", ir::ceil_div(width, layout.span(axis)));
    }
    return parts.empty() ? "one point" : fmt::format("{}", fmt::join(parts, ", "));
  }

  static std::string instruction_of(const TensorProduct& product) {
    return fmt::format("{} on {}, {} terms at a time",
                       product.by_warpgroups() ? "wgmma" : "mma.sync",
                       to_string(product.left->type), product.instruction->depth());
  }

  const KernelPlan& plan_;
  /// The names of the loops in scope, by their indices.
  std::map<int, std::string> loops_;
  int indent_ = 0;
  std::string text_;
};

}  // namespace

std::string to_text(const ModulePlan& plan) {
  return with_large_stack([&] {
    std::string text;
    if (as_integer(plan.workspace_bytes) != 0)
      text += fmt::format("workspace: {} bytes\n", text_of(plan.workspace_bytes, *plan.module));
    for (const KernelPlan& kernel : plan.binding)
      text += KernelPrinter(kernel).run(", when constants are bound");
    for (const KernelPlan& kernel : plan.call) text += KernelPrinter(kernel).run("");
    return text;
  });
}

}  // namespace kiln::cuda::codegen
