#include "codegen/cuda/generate.h"

#include <algorithm>

#include "codegen/cuda/emit/body.h"
#include "codegen/cuda/emit/hopper_prelude.h"
#include "codegen/cuda/emit/prelude.h"
#include "codegen/cuda/plan/scatters.h"
#include "codegen/cuda/plan/shared_tiles.h"
#include "runtime/cuda/tensor_maps.h"
#include "support/log.h"
#include "support/stack.h"

namespace kiln::cuda {
namespace {

using codegen::Kernel;
using ir::Expr;

bool is_constant(const TensorMap& map) {
  return as_integer(map.offset) && std::ranges::all_of(map.dimensions, [](const auto& dimension) {
           return as_integer(dimension.extent) && as_integer(dimension.stride);
         });
}

class Generator {
 public:
  Generator(tile::Module module, const targets::Gpu& gpu, Maps maps)
      : module_(std::move(module)), gpu_(gpu), maps_(maps) {
    module_.shared_bytes = ceil_div(module_.shared_bytes, kMemoryAlignment) * kMemoryAlignment;
  }

  Generated run() {
    Generated generated{.binding = launches(module_.prepare, "bind"),
                        .call = launches(module_.run, "call"),
                        .constant_bytes = module_.constant_bytes};
    kernels_.insert(0, codegen::hopper_prelude_for(kernels_));
    generated.source = codegen::prelude_for(kernels_) + kernels_;
    generated.workspace_bytes = module_.shared_bytes + scratch_bytes_;
    return generated;
  }

 private:
  std::vector<Launch> launches(const tile::Block& block, std::string_view stem) {
    std::vector<Launch> all;
    for (Kernel& kernel : codegen::split_into_kernels(module_, block)) {
      const auto name = [&] { return fmt::format("kiln_{}_{}", stem, all.size()); };
      const std::optional<Launch> first = launch_warpgroups(kernel, name());
      if (first) all.push_back(*first);
      if (first && std::ranges::all_of(first->maps, is_constant)) continue;
      spare_global_memory(kernel);
      all.push_back(launch(kernel, name()));
      all.back().is_fallback = first.has_value();
    }
    return all;
  }

  // The copies that this adds make do with the threads that the real work wants.
  void spare_global_memory(Kernel& kernel) {
    const codegen::Plan plain(module_, kernel, gpu_);
    kernel.threads = plain.distributions.threads;
    add_shared_tiles(module_, kernel, plain);
    privatize_scatter(module_, kernel);
  }

  std::optional<Launch> launch_warpgroups(Kernel kernel, const std::string& name) {
    if (maps_ == Maps::unavailable || !codegen::asks_for_warpgroups(kernel, gpu_))
      return std::nullopt;
    kernel.has_warpgroups = true;
    codegen::Plan plan(module_, kernel, gpu_);
    const auto refuse = [&](std::string_view why) {
      log_step(fmt::format("{} falls back from wgmma to mma.sync: {}", name, why));
      return std::nullopt;
    };
    if (const std::string obstacle = find_tma_pipelines(plan); !obstacle.empty())
      return refuse(obstacle);
    for (const codegen::TmaPipeline& ring : plan.tma_pipelines) {
      for (const codegen::TmaBox& box : ring.boxes) {
        if (is_constant(box.map) && !MapEncoder::of(box.map, {}, {}))
          return refuse("TMA cannot address " + module_.buffers[box.source].name);
      }
    }
    std::optional<codegen::Memory> memory(std::in_place, plan);
    emit_body(*memory);
    plan.spill(memory->spills(), memory->allreduce_bytes());
    if (!place_tma_pipelines(plan)) return refuse("one stage does not fit in shared memory");
    const Expr blocks = emit_body(memory.emplace(plan));
    return define(*memory, blocks, name);
  }

  // A dry run with every local buffer in registers shows which of them cannot stay there.
  Launch launch(const Kernel& kernel, const std::string& name) {
    codegen::Plan plan(module_, kernel, gpu_);
    std::optional<codegen::Memory> memory(std::in_place, plan);
    Expr blocks = emit_body(*memory);
    const std::set<int> spills = memory->spills();
    plan.spill(spills, memory->allreduce_bytes());
    if (!spills.empty()) blocks = emit_body(memory.emplace(plan));
    return define(*memory, blocks, name);
  }

  Launch define(codegen::Memory& memory, const Expr& blocks, const std::string& name) {
    const codegen::Plan& plan = memory.plan();
    kernels_ += memory.define_kernel(name);
    if (as_integer(plan.scratch_bytes) != 0)
      scratch_bytes_ = max(scratch_bytes_, blocks * plan.scratch_bytes);
    return {name, memory.parameters(), blocks, plan.threads(), plan.shared_bytes, memory.maps()};
  }

  tile::Module module_;
  const targets::Gpu& gpu_;
  Maps maps_;
  std::string kernels_;
  Expr scratch_bytes_ = ir::integer(0);
};

}  // namespace

bool Generated::uses_maps() const {
  const auto has_maps = [](const Launch& launch) { return !launch.maps.empty(); };
  return std::ranges::any_of(binding, has_maps) || std::ranges::any_of(call, has_maps);
}

Generated generate(const tile::Module& module, const targets::Gpu& gpu, Maps maps) {
  return with_large_stack([&] { return Generator(module, gpu, maps).run(); });
}

std::int64_t count(const Expr& formula, std::span<const std::int64_t> sizes) {
  return std::max<std::int64_t>(ir::evaluate_size(formula, sizes), 0);
}

}  // namespace kiln::cuda
