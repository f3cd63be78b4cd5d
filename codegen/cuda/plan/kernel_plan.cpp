#include "codegen/cuda/plan/kernel_plan.h"

#include <algorithm>

namespace kiln::cuda::codegen {

KernelPlan::KernelPlan(const tile::Module& module, Kernel kernel, const targets::Gpu& gpu)
    : module(module),
      kernel(std::make_shared<const Kernel>(std::move(kernel))),
      gpu(gpu),
      distributions(distribute(module, *this->kernel)) {
  for (const tile::Buffer& buffer : module.buffers) {
    placements.push_back(buffer.space == tile::Space::local
                             ? Placement{MemorySpace::registers}
                             : Placement{MemorySpace::global, buffer.offset, buffer.strides});
  }
  for_each_compute(this->kernel->body, {}, [&](const tile::Compute& compute, const ir::Facts&) {
    computes.push_back(&compute);
    for (const int buffer : compute.written_buffers()) written.insert(storage_of(buffer));
  });
}

int KernelPlan::number_of(const tile::Compute& compute) const {
  return static_cast<int>(std::ranges::find(computes, &compute) - computes.begin());
}

const Distribution& KernelPlan::distribution_of(const tile::Compute& compute) const {
  return distributions.of[number_of(compute)];
}

int KernelPlan::storage_of(int buffer) const {
  if (module.buffers[buffer].space != tile::Space::argument) return buffer;
  int argument = module.buffers[buffer].argument;
  const int output = argument - module.program->input_count;
  if (output >= 0 && output < std::ssize(module.program->outputs) &&
      module.program->outputs[output].in_place >= 0)
    argument = module.program->outputs[output].in_place;
  const auto first = std::ranges::find_if(module.buffers, [&](const tile::Buffer& each) {
    return each.space == tile::Space::argument && each.argument == argument;
  });
  return static_cast<int>(first - module.buffers.begin());
}

std::pair<const TmaPipeline*, const TmaBox*> KernelPlan::box_of(int buffer) const {
  for (const TmaPipeline& pipeline : tma_pipelines) {
    for (const TmaBox& box : pipeline.boxes) {
      if (box.buffer == buffer) return {&pipeline, &box};
    }
  }
  return {};
}

std::pair<const TmaPipeline*, const TmaBox*> KernelPlan::box_of(const Expr& factor) const {
  if (factor->op != ir::Op::load) return {};
  return box_of(static_cast<int>(factor->value));
}

}  // namespace kiln::cuda::codegen
