#include "planner/cpu/planner.h"

#include "graph/masks.h"
#include "ir/algebra/build.h"
#include "planner/cpu/arrange.h"
#include "planner/cpu/group_cost.h"
#include "planner/cpu/matrix_unit.h"
#include "planner/cpu/packed_lanes.h"
#include "planner/cpu/packing.h"
#include "planner/cpu/registers.h"
#include "planner/cpu/stores.h"
#include "planner/cpu/weight_blocks.h"

namespace kiln::planner::cpu {
namespace {

using Packing = schedules::Staging::Kind;

class CpuPlanner : public DevicePlanner {
 public:
  explicit CpuPlanner(const Machine& machine) : machine_(machine) {}

  Graph pack_lanes(Graph graph) const override {
    return cpu::pack_lanes(std::move(graph), machine_);
  }
  bool splits_scatters() const override { return true; }

  double estimate_cycles(const Group& group) const override {
    return best_blocking(group, Splitting::open).cycles;
  }

  // An online row is one thread's. With too few of them it is better to split each pass, unless a
  // mask makes them short.
  bool prefers_online(const Group& root) const override {
    const Stage& stage = root.stage(root.root());
    const ir::Range range =
        unmasked_range(root.graph(), root.root(), stage.rank(), [](int) { return true; });
    return root.typical_elements(stage.running_max) >= machine_.threads ||
           range.end - range.begin != stage.axes.back().extent;
  }

  Group arrange_loops(Group group, DecisionLog& log) const override {
    return cpu::arrange_loops(std::move(group), log);
  }

  std::vector<Operand> operands_of(const Group& group, int stage) const override {
    return planner::operands_of(group, stage);
  }

  Packing choose_packing(const Group& group, const PackingSite& site,
                         DecisionLog& log) const override {
    return cpu::choose_packing(group, site, log);
  }

  CopyLayout lay_out_copy(const Group& group, const PackingSite& site, Packing kind,
                          CopyLayout usual) const override {
    return cpu::lay_out_copy(group, site, kind, std::move(usual));
  }

  int constant_panel_width(DType type) const override { return width_of_weights(machine_, type); }

  LoopNest tile_copy(Group group, int copy, const Widths& widths, DecisionLog& log) const override {
    return tile_stage(group, copy, {widths, widths}, log);
  }

  std::optional<bool> choose_past_cache(const Group& group, DecisionLog& log) const override {
    return cpu::choose_past_cache(group, log);
  }

  LoopNest tensorize(const ScheduledGraph& scheduled, int stage) const override {
    LoopNest nest = scheduled.nests[stage];
    nest.tensorization = choose_matrix_unit(scheduled, stage);
    return nest;
  }

 private:
  const Machine& machine_;
};

}  // namespace

std::unique_ptr<DevicePlanner> make_planner(const Machine& machine) {
  return std::make_unique<CpuPlanner>(machine);
}

}  // namespace kiln::planner::cpu
