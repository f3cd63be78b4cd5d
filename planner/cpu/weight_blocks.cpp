#include "planner/cpu/weight_blocks.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "planner/cpu/packing.h"
#include "support/types.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// In second-level caches: the most weights of a block, and the most of the other operand, which
// comes from the third level faster than it is used.
constexpr double kMostWeights = 0.25;
constexpr double kMostRowData = 4;
// Rows are cut to give each thread this many tasks, but not into fewer than hide their weights.
constexpr std::int64_t kTasksPerThread = 4;
constexpr double kLeastRows = 48;

// No more than its tensor has, as a sliding window would count.
double bytes_of(const Group& group, int number, const Operand& operand) {
  double elements = 1;
  for (int axis = 0; axis < group.stage(number).axis_count(); ++axis)
    elements *= uses(operand.expr, axis) ? static_cast<double>(group.extents(number)[axis]) : 1;
  return std::min(elements, group.typical_elements(static_cast<int>(operand.read->value))) *
         static_cast<double>(size_of(operand.expr->type));
}

bool is_packed_when_bound(const Group& group, int number, const Operand& operand) {
  const int columns = group.nest(number).vector_axis;
  return is_constant(group, operand) && is_float(operand.expr->type) && operand.coarse_axis < 0 &&
         operand.expr->type == operand.read->type &&
         std::ranges::all_of(operand.read->operands, ir::is_data_free) &&
         is_worth_staging(group, number, operand, columns, group.extents(number));
}

}  // namespace

// A product's tile is at least two vectors wide, and a row of a panel should fill a cache line.
// With few rows the tile takes several panels, which memory serves faster than one.
int width_of_weights(const Machine& machine, DType type) {
  constexpr int kCacheLine = 64;
  return std::max(2 * machine.vector_bytes, kCacheLine) /
         std::max(4, static_cast<int>(size_of(type)));
}

std::optional<WeightBlocks> weight_blocks(const Group& group, int number, const Operand& panel) {
  const Stage& stage = group.stage(number);
  const LoopNest& nest = group.nest(number);
  const Widths& extents = group.extents(number);
  const int axis = nest.vector_axis;
  const auto l2 = static_cast<double>(group.machine().l2_bytes);
  const double rows = reuse_of(panel, stage, extents);
  if (rows < kLeastPrefetchedUses) return std::nullopt;

  double weights = 0;
  double term_bytes = 0;
  double row_data = 0;
  for (const Operand& operand : operands_of(group, number)) {
    const double bytes = bytes_of(group, number, operand);
    if (uses(operand.expr, axis)) {
      if (!is_packed_when_bound(group, number, operand)) return std::nullopt;
      weights += bytes;
      term_bytes += static_cast<double>(size_of(operand.expr->type));
      continue;
    }
    // Narrow blocks must share one copy of it.
    const bool can_share =
        bytes <= kCosts.packing.shared_l3 * l2 &&
        static_cast<double>(extents[axis]) >= kCosts.packing.shared_reuse * nest.tile[axis];
    if (!can_share && is_worth_staging(group, number, operand, axis, extents)) return std::nullopt;
    row_data += bytes;
  }
  double terms = 1;
  for (int reduced = stage.rank(); reduced < stage.axis_count(); ++reduced)
    terms *= static_cast<double>(extents[reduced]);
  // A batch of small products has the weights of each in the cache.
  if (std::min(weights, term_bytes * terms * static_cast<double>(extents[axis])) <=
      kCosts.memory.resident_l2 * l2)
    return std::nullopt;

  // A block has whole tiles and whole panels. Short sums take several, so that each row of results
  // is a run of some length.
  const int unit = std::lcm(nest.tile[axis], width_of_weights(group.machine(), panel.expr->type));
  const double tile_bytes = term_bytes * unit;
  const double tiles = std::max(
      1.0, std::floor(static_cast<double>(group.machine().l1_bytes) / (tile_bytes * terms)));
  const std::int64_t columns = std::llround(tiles) * unit;
  const double most_rows = std::max(kLeastRows, rows * kMostRowData * l2 / std::max(row_data, 1.0));
  const auto for_threads = static_cast<double>(ir::ceil_div(
      kTasksPerThread * group.machine().threads, ir::ceil_div(extents[axis], columns)));
  const double row_blocks =
      std::max(std::ceil(rows / most_rows), std::min(for_threads, std::floor(rows / kLeastRows)));
  return WeightBlocks{columns, std::llround(kMostWeights * l2 / tile_bytes),
                      std::llround(std::min<double>(most_rows, ir::kMaxExtent)),
                      std::llround(row_blocks)};
}

}  // namespace kiln::planner::cpu
