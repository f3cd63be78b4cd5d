#include "codegen/cuda/plan/launch_shape.h"

#include <algorithm>
#include <vector>

#include "codegen/cuda/plan/kernel_plan.h"
#include "ir/algebra/affine.h"
#include "ir/algebra/simplify.h"

namespace kiln::cuda::codegen {
namespace {

constexpr std::int64_t kMostBlocks = (std::int64_t{1} << 31) - 1;
// Blocks that need scratch memory are few, and take turns at the work.
constexpr std::int64_t kScratchBlocksPerSm = 4;
constexpr std::int64_t kDriverBytesPerBlock = 1024;

// What a multiprocessor of any architecture has room for.
constexpr int kLeastResidentThreads = 1024;
constexpr int kRegisterFile = 65536;
constexpr int kMostRegisters = 255;
constexpr int kRegisterUnit = 8;

constexpr int kLargeBatch = 16;
constexpr int kRegistersForALargeBatch = 128;

// With two, one block's epilogue runs beside the other's products.
int persistent_blocks_per_sm(const KernelPlan& plan) {
  // Two start with 128 registers a thread, and ptxas wants room in those for any one instruction.
  const bool is_wide = std::ranges::any_of(plan.distributions.of, [](const Distribution& one) {
    return one.product && std::ssize(one.layout.offsets(one.product->column)) > 32;
  });
  const bool fits_twice =
      !is_wide && 2 * plan.shared_bytes + kDriverBytesPerBlock <= plan.gpu.shared_bytes;
  return plan.distributions.threads == kWarpgroupSize && fits_twice ? 2 : 1;
}

// As many as shared memory and threads allow, up to what the registers of a product's tile do.
std::int64_t resident_blocks_per_sm(const KernelPlan& plan) {
  const int threads = plan.distributions.has_staged_operands ? kRegisterFile / (kMostRegisters + 1)
                                                             : kLeastResidentThreads;
  return std::max<std::int64_t>(
      std::min<std::int64_t>(threads / plan.distributions.threads,
                             plan.gpu.shared_bytes / (plan.shared_bytes + kDriverBytesPerBlock)),
      1);
}

// ptxas starts every thread with as many registers as the launch bounds allow.
int consumer_registers(const LaunchShape& launch, int consumers) {
  const int each = kRegisterFile / launch.blocks_per_sm / launch.threads;
  if (each >= kMostRegisters) return 0;
  const int pool = each / kRegisterUnit * kRegisterUnit * launch.threads;
  return (pool - kProducerRegisters * kWarpgroupSize) / consumers / kRegisterUnit * kRegisterUnit;
}

bool uses_run_time_sizes(const KernelPlan& plan) {
  std::vector<Expr> exprs = tile::expressions_in(plan.kernel->body);
  for (const tile::Loop& loop : plan.kernel->grid) exprs.push_back(loop.count);
  for (const int buffer : tile::buffers_in(plan.kernel->body)) {
    const Placement& placement = plan.placements[buffer];
    exprs.push_back(placement.offset);
    exprs.insert(exprs.end(), placement.strides.begin(), placement.strides.end());
    if (placement.space == MemorySpace::scratch)
      exprs.insert(exprs.end(), {plan.module.shared_bytes, plan.scratch_bytes});
  }
  return std::ranges::any_of(exprs, [](const Expr& e) { return e && contains(e, ir::Op::size); });
}

bool has_online_sum(const KernelPlan& plan) {
  return std::ranges::any_of(plan.computes, [](const tile::Compute* compute) {
    return std::ranges::any_of(compute->reduction.components,
                               [](const auto& sum) { return static_cast<bool>(sum.repair); });
  });
}

// A batch of quotients keeps all its operands until one branch has checked them.
bool maps_a_large_batch_of_quotients(const KernelPlan& plan) {
  return std::ranges::any_of(plan.computes, [](const tile::Compute* compute) {
    int points = 1;
    for (const tile::Axis& axis : compute->axes) points *= axis.tile;
    const auto is_of_floats = [](const Expr& quotient) { return quotient->type == f32; };
    return compute->reduction.components.empty() && points >= kLargeBatch &&
           std::ranges::any_of(graph::find_all(ir::Op::div, compute->expressions()), is_of_floats);
  });
}

}  // namespace

LaunchShape choose_launch_shape(const KernelPlan& plan) {
  LaunchShape launch{.tiles = ir::integer(1),
                     .order = choose_block_order(plan),
                     .threads = plan.distributions.threads};
  for (const tile::Loop& loop : plan.kernel->grid)
    launch.tiles = launch.tiles * ir::simplify(max(loop.count, ir::integer(0)));

  std::int64_t most = as_integer(plan.scratch_bytes) == 0
                          ? kMostBlocks
                          : kScratchBlocksPerSm * plan.gpu.multiprocessors;
  if (!plan.tma_pipelines.empty()) {
    launch.threads += kWarpgroupSize;
    launch.blocks_per_sm = persistent_blocks_per_sm(plan);
    launch.consumer_registers = consumer_registers(launch, plan.distributions.threads);
  } else if (!plan.pipelines.empty() && (uses_run_time_sizes(plan) || has_online_sum(plan))) {
    // With 64-bit addresses, or online sums to divide, ptxas would spill the pipeline's registers
    // to fit one more block.
    launch.blocks_per_sm = 1;
  } else if (plan.computes.size() == 1 && maps_a_large_batch_of_quotients(plan)) {
    // So it would here.
    launch.blocks_per_sm = std::max(kRegisterFile / kRegistersForALargeBatch / launch.threads, 1);
  }
  if (std::ranges::any_of(plan.kernel->grid, &tile::Loop::persistent)) {
    const std::int64_t each =
        plan.tma_pipelines.empty() ? resident_blocks_per_sm(plan) : launch.blocks_per_sm;
    most = std::min(most, each * plan.gpu.multiprocessors);
  }
  if (plan.cluster) most -= most % plan.cluster->blocks;
  launch.has_grid_stride_loop = ir::rough_range(launch.tiles).high > static_cast<double>(most);
  launch.blocks = launch.has_grid_stride_loop ? min(launch.tiles, ir::integer(most)) : launch.tiles;
  return launch;
}

}  // namespace kiln::cuda::codegen
