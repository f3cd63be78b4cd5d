#include "codegen/cuda/generate.h"

#include <algorithm>

#include "codegen/cuda/emit/module.h"
#include "codegen/cuda/plan/print.h"
#include "support/log.h"
#include "support/stack.h"

namespace kiln::cuda {

bool Generated::uses_maps() const {
  const auto has_maps = [](const Launch& launch) { return !launch.maps.empty(); };
  return std::ranges::any_of(binding, has_maps) || std::ranges::any_of(call, has_maps);
}

Generated generate(const tile::Module& module, const targets::Gpu& gpu, Fallbacks fallbacks) {
  return with_large_stack([&] {
    const codegen::ModulePlan plan = codegen::plan_module(module, gpu, codegen::dry_run, fallbacks);
    dump("gpu", [&] { return to_text(plan); });
    return codegen::emit_module(plan);
  });
}

bool uses_maps(const tile::Module& module, const targets::Gpu& gpu) {
  return with_large_stack([&] {
    const codegen::ModulePlan plan = codegen::plan_module(module, gpu, codegen::dry_run);
    const auto has_maps = [](const auto& kernel) { return !kernel.tma_pipelines.empty(); };
    return std::ranges::any_of(plan.binding, has_maps) || std::ranges::any_of(plan.call, has_maps);
  });
}

std::int64_t count(const ir::Expr& formula, std::span<const std::int64_t> sizes) {
  return std::max<std::int64_t>(ir::evaluate_size(formula, sizes), 0);
}

}  // namespace kiln::cuda
