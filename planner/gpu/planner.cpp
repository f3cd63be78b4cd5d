#include "planner/gpu/planner.h"

#include <algorithm>

#include "ir/algebra/build.h"
#include "planner/gpu/arrange.h"
#include "planner/gpu/blocks.h"
#include "planner/gpu/packing.h"
#include "planner/gpu/products.h"
#include "planner/gpu/tensorize.h"
#include "planner/sorts.h"

namespace kiln::planner::gpu {
namespace {

using Packing = schedules::Staging::Kind;

class GpuPlanner : public DevicePlanner {
 public:
  bool splits_scatters() const override { return false; }

  bool fuses_sorts() const override { return false; }

  double estimate_cycles(const Group& group) const override { return best_blocking(group).cycles; }

  bool prefers_online(const Group& /*root*/) const override { return true; }

  Group arrange_loops(Group group, DecisionLog& log) const override {
    const int root = group.root();
    if (!group.stage(root).is_sort()) return gpu::arrange_loops(std::move(group), log);
    check_sorted_whole(group, "it is a sort, which has kernels of its own on a GPU");
    const StageConstraints& constraints = group.constraints(root);
    if (constraints.parts > 1 || constraints.persistent.value_or(false) ||
        constraints.cluster_blocks > 1)
      group.refuse(root, "it is a sort, whose kernels share out its keys by themselves");
    group.nest(root) = tile_sort(group, root);
    return group;
  }

  std::vector<Operand> operands_of(const Group& group, int stage) const override {
    return gpu::operands_of(group, stage);
  }

  Packing choose_packing(const Group& group, const PackingSite& site,
                         DecisionLog& /*log*/) const override {
    return is_worth_staging(group, site.stage, site.operand) ? Packing::per_block
                                                             : Packing::in_place;
  }

  LoopNest tile_copy(Group group, int copy, const Widths& widths, DecisionLog& log) const override {
    return gpu::tile_copy(std::move(group), copy, widths, log);
  }

  // Those that may go through very many blocks. The sums of a product fill the registers as they
  // are.
  bool widens_sums(const Group& group, int stage) const override {
    const int blocked = group.nest(stage).online ? group.root() : stage;
    const Stage& host = group.stage(blocked);
    double blocks = 1;
    for (int axis = host.rank(); axis < host.axis_count(); ++axis) {
      const double extent = ir::rough_range(host.axes[axis].extent).high;
      double block = extent;
      for (const std::int64_t size : group.nest(blocked).blocks[axis])
        block = size == schedules::kWhole ? block : std::min(block, static_cast<double>(size));
      if (block < extent) blocks *= extent / block;
    }
    return blocks > graph::kRunLength && !group.stage(stage).reduction.sequential &&
           !as_product(group, blocked);
  }

  LoopNest tensorize(const ScheduledGraph& scheduled, int stage) const override {
    return gpu::tensorize(scheduled, stage);
  }
};

}  // namespace

std::unique_ptr<DevicePlanner> make_planner() { return std::make_unique<GpuPlanner>(); }

}  // namespace kiln::planner::gpu
