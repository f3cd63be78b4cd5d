#include "codegen/cuda/plan/module_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "codegen/cuda/plan/scatters.h"
#include "codegen/cuda/plan/shared_memory.h"
#include "codegen/cuda/plan/shared_tiles.h"
#include "codegen/cuda/tensor_map.h"
#include "ir/algebra/build.h"
#include "support/log.h"

namespace kiln::cuda::codegen {
namespace {

// These two follow from where the buffers are.
KernelPlan with_launch_and_steps(KernelPlan plan) {
  plan.launch = choose_launch_shape(plan);
  plan.steps = order_steps(plan);
  return plan;
}

bool may_need_shared_memory(const KernelPlan& plan) {
  const auto is_local = [&](int buffer) {
    return plan.placements[buffer].space == MemorySpace::registers;
  };
  const auto reduces_across_warps = [&](const tile::Compute* compute) {
    return std::ranges::any_of(reduced_axes(*compute), [&](int axis) {
      return plan.distribution_of(*compute).layout.thread_mask(axis) >= kWarpSize;
    });
  };
  return std::ranges::any_of(tile::buffers_in(plan.kernel->body), is_local) ||
         std::ranges::any_of(plan.computes, reduces_across_warps);
}

// Whether some calls may have sizes or strides for which a tensor map cannot be made.
bool needs_fallback(const KernelPlan& plan) {
  return std::ranges::any_of(plan.tma_pipelines, [](const TmaPipeline& pipeline) {
    return !std::ranges::all_of(pipeline.boxes, is_constant, &TmaBox::map);
  });
}

class ModulePlanner {
 public:
  ModulePlanner(tile::Module& module, const targets::Gpu& gpu, const DryRun& dry_run,
                Fallbacks fallbacks)
      : module_(module), gpu_(gpu), dry_run_(dry_run), fallbacks_(fallbacks) {}

  void add_kernels(const tile::Block& block, std::string_view stem,
                   std::vector<KernelPlan>& plans) {
    const auto add = [&](KernelPlan plan) -> KernelPlan& {
      plan.name = fmt::format("kiln_{}_{}", stem, plans.size());
      return plans.emplace_back(std::move(plan));
    };
    for (Kernel& kernel : split_into_kernels(module_, block)) {
      if (kernel.sort() != nullptr) {
        add({module_, std::move(kernel), gpu_});
        continue;
      }
      auto [on_warpgroups, obstacle] = plan_for_warpgroups(kernel);
      if (on_warpgroups && !needs_fallback(add(std::move(*on_warpgroups))) &&
          fallbacks_ == Fallbacks::where_needed)
        continue;
      KernelPlan& plan = add(plan_for_warps(std::move(kernel)));
      plan.is_fallback = on_warpgroups.has_value();
      plan.why_not_wgmma = obstacle;
      if (!obstacle.empty())
        log_step(fmt::format("{} falls back from wgmma to mma.sync: {}", plan.name, obstacle));
    }
  }

 private:
  // A plan, or what stands in its way. Neither if warpgroups are not in question.
  struct Attempt {
    std::optional<KernelPlan> plan;
    std::string obstacle;
  };

  Attempt plan_for_warpgroups(const Kernel& kernel) {
    if (!asks_for_warpgroups(kernel)) return {};
    Kernel with_warpgroups = kernel;
    with_warpgroups.has_warpgroups = true;
    KernelPlan draft(module_, std::move(with_warpgroups), gpu_);
    if (std::string obstacle = find_tma_pipelines(draft); !obstacle.empty())
      return {.obstacle = std::move(obstacle)};
    KernelPlan plan = place_buffers(std::move(draft));
    if (!place_tma_pipelines(plan)) return {.obstacle = "one stage does not fit in shared memory"};
    plan.why_no_cluster = form_clusters(plan);
    if (!plan.why_no_cluster.empty()) log_step("a kernel has no clusters: " + plan.why_no_cluster);
    return {with_launch_and_steps(std::move(plan))};
  }

  KernelPlan plan_for_warps(Kernel kernel) {
    Kernel cached = add_shared_tiles(module_, std::move(kernel), gpu_);
    privatize_scatter(module_, cached);
    return with_launch_and_steps(place_buffers({module_, std::move(cached), gpu_}));
  }

  // Takes out of registers the local buffers that cannot stay there.
  [[nodiscard]] KernelPlan place_buffers(KernelPlan plan) const {
    if (!may_need_shared_memory(plan)) return plan;
    const MemoryNeeds needs = dry_run_(with_launch_and_steps(plan));
    plan.allreduce_bytes = needs.allreduce_bytes;
    return allocate_shared_memory(std::move(plan), needs.spills);
  }

  tile::Module& module_;
  const targets::Gpu& gpu_;
  const DryRun& dry_run_;
  Fallbacks fallbacks_;
};

// What a module's `run` becomes.
struct PlannedRun {
  std::shared_ptr<const tile::Module> module;
  std::vector<KernelPlan> kernels;
  Expr workspace_bytes;
  std::vector<ir::Repeat> repeats;
};

PlannedRun plan_run(tile::Module module, std::string_view stem, const targets::Gpu& gpu,
                    const DryRun& dry_run, Fallbacks fallbacks) {
  module.shared_bytes = ceil_div(module.shared_bytes, kMemoryAlignment) * kMemoryAlignment;
  const auto owned = std::make_shared<tile::Module>(std::move(module));
  // How many kernels come before each statement at which a loop starts or ends.
  std::map<int, int> bounds = {{static_cast<int>(owned->run.size()), 0}};
  ir::for_each_repeat(owned->repeats, [&](const ir::Repeat& repeat) {
    bounds.insert({{repeat.first, 0}, {repeat.end, 0}});
  });
  std::vector<KernelPlan> kernels;
  ModulePlanner planner(*owned, gpu, dry_run, fallbacks);
  for (auto first = owned->run.begin(); auto& [statement, count] : bounds) {
    const auto end = owned->run.begin() + statement;
    planner.add_kernels({std::exchange(first, end), end}, stem, kernels);
    count = static_cast<int>(kernels.size());
  }

  Expr scratch_bytes = ir::integer(0);
  for (const KernelPlan& kernel : kernels) {
    if (as_integer(kernel.scratch_bytes) != 0)
      scratch_bytes = max(scratch_bytes, kernel.launch.blocks * kernel.scratch_bytes);
  }
  return {
      owned, std::move(kernels), owned->shared_bytes + scratch_bytes,
      ir::renumbered(
          owned->repeats, [&](int statement) { return bounds.at(statement); }, std::identity())};
}

}  // namespace

ModulePlan plan_module(tile::Module module, const targets::Gpu& gpu, const DryRun& dry_run,
                       Fallbacks fallbacks) {
  PlannedRun binding = plan_run(tile::binding_of(module), "bind", gpu, dry_run, fallbacks);
  PlannedRun call = plan_run(std::move(module), "call", gpu, dry_run, fallbacks);
  return {call.module,
          binding.module,
          std::move(binding.kernels),
          std::move(call.kernels),
          call.workspace_bytes,
          binding.workspace_bytes,
          std::move(call.repeats)};
}

}  // namespace kiln::cuda::codegen
