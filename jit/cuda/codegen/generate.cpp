#include "jit/cuda/codegen/generate.h"

#include <algorithm>

#include "jit/cuda/codegen/body.h"
#include "jit/cuda/codegen/prelude.h"
#include "jit/cuda/codegen/updates.h"
#include "jit/cuda/codegen/windows.h"

namespace kiln::cuda {
namespace {

using codegen::Kernel;
using ir::Expr;

class Generator {
 public:
  Generator(tile::Module module, const schedules::Gpu& gpu)
      : module_(std::move(module)), gpu_(gpu) {
    module_.shared_bytes = ceil_div(module_.shared_bytes, kMemoryAlignment) * kMemoryAlignment;
  }

  Generated run() {
    Generated generated{.binding = launches(module_.prepare, "bind"),
                        .call = launches(module_.run, "call"),
                        .constant_bytes = module_.constant_bytes};
    generated.source = codegen::prelude_for(kernels_) + kernels_;
    generated.workspace_bytes = module_.shared_bytes + scratch_bytes_;
    return generated;
  }

 private:
  std::vector<Launch> launches(const tile::Block& block, std::string_view stem) {
    std::vector<Launch> all;
    for (Kernel& kernel : codegen::split_into_kernels(module_, block)) {
      spare_global_memory(kernel);
      all.push_back(launch(kernel, fmt::format("kiln_{}_{}", stem, all.size())));
    }
    return all;
  }

  // The copies that this adds make do with the threads that the real work wants.
  void spare_global_memory(Kernel& kernel) {
    const codegen::Plan plain(module_, kernel, gpu_);
    kernel.threads = plain.distributions.threads;
    add_windows(module_, kernel, plain);
    gather_updates(module_, kernel);
  }

  // A rehearsal with every local buffer in registers shows which of them cannot stay there.
  Launch launch(const Kernel& kernel, const std::string& name) {
    codegen::Plan plan(module_, kernel, gpu_);
    std::optional<codegen::Memory> memory(std::in_place, plan);
    Expr blocks = emit_body(*memory);
    const std::set<int> misfits = memory->misfits();
    plan.evict(misfits, memory->exchange_bytes());
    if (!misfits.empty()) blocks = emit_body(memory.emplace(plan));

    kernels_ += memory->define_kernel(name);
    if (as_integer(plan.scratch_bytes) != 0)
      scratch_bytes_ = max(scratch_bytes_, blocks * plan.scratch_bytes);
    return {name, memory->parameters(), blocks, plan.distributions.threads, plan.shared_bytes};
  }

  tile::Module module_;
  const schedules::Gpu& gpu_;
  std::string kernels_;
  Expr scratch_bytes_ = ir::integer(0);
};

}  // namespace

Generated generate(const tile::Module& module, const schedules::Gpu& gpu) {
  return Generator(module, gpu).run();
}

std::int64_t count(const Expr& formula, std::span<const std::int64_t> sizes) {
  return std::max<std::int64_t>(ir::evaluate_size(formula, sizes), 0);
}

}  // namespace kiln::cuda
