// Planning: from the tile IR to a plan for each kernel.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <vector>

#include "codegen/cuda/generate.h"
#include "codegen/cuda/plan/kernel_plan.h"

namespace kiln::cuda::codegen {

struct ModulePlan {
  /// The tile IR, with the local buffers that planning has added.
  std::shared_ptr<const tile::Module> module;
  /// The same for tile::binding_of() it.
  std::shared_ptr<const tile::Module> binding_module;
  /// What binding the constant inputs launches, and what a call does, in order.
  std::vector<KernelPlan> binding;
  std::vector<KernelPlan> call;
  /// The module's own, and then the scratch memory of the kernel that needs most.
  Expr workspace_bytes;
  Expr binding_bytes;
  /// The module's, round the kernels of `call`.
  std::vector<ir::Repeat> repeats = {};
};

/// What a kernel's code turns out to need, when it has every local buffer in registers.
struct MemoryNeeds {
  /// The buffers that cannot stay there, since some thread reads what another wrote.
  std::set<int> spills;
  std::int64_t allreduce_bytes = 0;
};

/// Emits a kernel and discards the text. Only the unrolled code has each thread's positions, so
/// this is the one thing that planning asks of the emitter.
using DryRun = std::function<MemoryNeeds(const KernelPlan&)>;

ModulePlan plan_module(tile::Module module, const targets::Gpu& gpu, const DryRun& dry_run,
                       Fallbacks fallbacks = Fallbacks::where_needed);

}  // namespace kiln::cuda::codegen
