#include "planner/cpu/layers.h"

#include "graph/contraction.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/operands.h"
#include "support/types.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// The last tile of a run of rows is seldom full, and wastes the time of about this many.
constexpr double kRowsLost = 2;
// A tile of one vector has a load for each multiplication.
constexpr double kSlowdownOfOneVector = 1.3;
// By itself, a long sum prefetches each block of its weights. In a group it does not.
constexpr double kSlowdownOfColdWeights = 1.1;

}  // namespace

std::optional<Layer> find_layer(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  if (!graph::find_contraction(stage)) return std::nullopt;
  const Widths& extents = group.extents(number);
  for (const Operand& operand : operands_of(group, number)) {
    if (!is_constant(group, operand) ||
        reuse_of(operand, stage, extents) < kCosts.product.least_reuse)
      continue;
    const double bytes = group.typical_elements(static_cast<int>(operand.read->value)) *
                         static_cast<double>(size_of(operand.read->type));
    Layer layer{number, -1, {}, bytes};
    for (int axis = stage.rank() - 1; axis >= 0; --axis) {
      if (extents[axis] == 1) continue;
      if (!uses(operand.expr, axis)) {
        layer.rows.push_back(axis);
      } else if (layer.column < 0) {
        layer.column = axis;
      }
    }
    if (!layer.rows.empty() && layer.column > layer.rows.front() &&
        extents[layer.column] >= native_lanes(stage, group.machine()))
      return layer;
  }
  return std::nullopt;
}

double slowdown_of(const Layer& layer, const Group& group, const Widths& block) {
  const Stage& stage = group.stage(layer.stage);
  const Widths& extents = group.extents(layer.stage);
  const Widths widths = group.widths(layer.stage, block);

  // Tiles run on into the next line only if all lines have one length, which a halo's do not.
  double rows = 1;
  for (const int axis : layer.rows) {
    rows *= static_cast<double>(widths[axis]);
    if (widths[axis] < extents[axis] &&
        (group.axes(layer.stage)[axis].exactly < 0 || extents[axis] % widths[axis] != 0))
      break;
  }
  double terms = 1;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis)
    terms *= static_cast<double>(widths[axis]);

  const int lanes = native_lanes(stage, group.machine());
  const bool is_narrow = widths[layer.column] <= lanes && extents[layer.column] > lanes;
  const bool is_cold = !group.members().empty() &&
                       layer.weight_bytes > kCosts.memory.resident_l2 *
                                                static_cast<double>(group.machine().l2_bytes) &&
                       terms > kCosts.product.depth_tolerance *
                                   static_cast<double>(kCosts.product.depth_in_small_l2);
  return (1 + kRowsLost / rows) * (is_narrow ? kSlowdownOfOneVector : 1) *
         (is_cold ? kSlowdownOfColdWeights : 1);
}

}  // namespace kiln::planner::cpu
