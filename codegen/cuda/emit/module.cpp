#include "codegen/cuda/emit/module.h"

#include <span>
#include <string>
#include <vector>

#include "codegen/cuda/emit/body.h"
#include "codegen/cuda/emit/hopper_prelude.h"
#include "codegen/cuda/emit/prelude.h"
#include "codegen/cuda/emit/sorts.h"

namespace kiln::cuda::codegen {
namespace {

std::vector<Launch> emit_kernels(std::span<const KernelPlan> plans, std::string& text) {
  std::vector<Launch> launches;
  for (const KernelPlan& plan : plans) {
    if (plan.kernel->sort() != nullptr) {
      for (Launch& launch : emit_sort(plan, text)) launches.push_back(std::move(launch));
      continue;
    }
    Memory memory(plan);
    emit_body(memory);
    text += memory.define_kernel();
    launches.push_back({plan.name, memory.parameters(), plan.launch.blocks, plan.launch.threads,
                        plan.shared_bytes, memory.maps(), plan.is_fallback, memory.formulas()});
  }
  return launches;
}

}  // namespace

Generated emit_module(const ModulePlan& plan) {
  std::string kernels;
  Generated generated{.binding = emit_kernels(plan.binding, kernels),
                      .call = emit_kernels(plan.call, kernels),
                      .workspace_bytes = plan.workspace_bytes,
                      .binding_bytes = plan.binding_bytes,
                      .constant_bytes = plan.module->constant_bytes,
                      .repeats = plan.repeats};
  kernels.insert(0, hopper_prelude_for(kernels));
  generated.source = prelude_for(kernels) + kernels;
  return generated;
}

MemoryNeeds dry_run(const KernelPlan& plan) {
  Memory memory(plan);
  emit_body(memory);
  return {memory.spills(), memory.allreduce_bytes()};
}

}  // namespace kiln::cuda::codegen
