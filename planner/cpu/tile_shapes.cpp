#include "planner/cpu/tile_shapes.h"

#include <algorithm>
#include <bit>

#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// An axis this short may be covered whole, and a stage with no reduction
// takes this many rows, unless it transposes them.
constexpr std::int64_t kShortAxis = 4;
constexpr int kMostRowsOfMap = 4;
// A map is crowded if what its rows share leaves no more than so many registers.
constexpr int kCrowdedRegisters = 3;

// As tall and as wide as the unit takes, and as tall as one register.
std::vector<std::vector<int>> matrix_tiles(const StageWork& work) {
  std::vector<std::vector<int>> tiles;
  if (!work.matrix_unit || has(work.ragged, work.matrix_unit->row)) return tiles;
  const targets::MatrixInstruction& instruction = *work.matrix_unit->instruction;
  const int row = work.matrix_unit->row;
  for (const int rows : {instruction.tile.max_rows, instruction.shape.m}) {
    std::vector<int>& tile = tiles.emplace_back(work.stage.axes.size(), 1);
    tile[row] = static_cast<int>(std::min<std::int64_t>(rows, work.widths[row]));
    tile[work.vector_axis] = work.widths[work.vector_axis] > instruction.shape.n
                                 ? instruction.tile.max_columns
                                 : instruction.shape.n;
  }
  return tiles;
}

std::vector<int> vector_tiles(const StageWork& work) {
  if (work.vector_axis < 0) return {1};
  const auto extent = as_integer(work.stage.axes[work.vector_axis].extent).value_or(work.lanes);
  if (extent < work.lanes)
    return {
        static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max<std::int64_t>(extent, 2))))};
  const bool in_order = has(work.reduced, work.vector_axis) &&
                        (work.stage.reduction.ordered || work.stage.scan_axis() >= 0);
  std::vector<int> tiles;
  for (const int vectors : {1, 2, 4, 3, 6, 8}) {
    const bool useful = work.stage.has_reduction()
                            ? !in_order
                            : vectors == 2 || vectors == 4 || (vectors == 8 && work.latency > 0);
    const bool fits = std::int64_t{vectors - 1} * work.lanes < work.widths[work.vector_axis];
    if (vectors == 1 || (useful && fits && !work.stage.is_scatter()))
      tiles.push_back(vectors * work.lanes);
  }
  return tiles;
}

// Whether the rows of a map along `axis` share so many vectors that most would be spilled, as they
// do the taps and the batch norm of a depthwise filter.
bool is_crowded(const StageWork& work, int axis) {
  if (work.stage.has_reduction() ||
      std::ranges::any_of(work.body, [](const Work& item) { return item.row_axis >= 0; }))
    return false;
  const auto shared = std::ranges::count_if(work.body, [&](const Work& item) {
    return item.loads > 0 && has(item.axes, work.vector_axis) && !has(item.axes, axis);
  });
  return shared + kCrowdedRegisters >= work.group.machine().vector_registers;
}

}  // namespace

// One axis besides the vector's is tiled, or two when the vector's is reduced; very short ones
// may be covered whole.
std::vector<std::vector<int>> tile_shapes(const StageWork& work) {
  std::vector<std::vector<int>> tiles;
  for (const int size : vector_tiles(work)) {
    tiles.emplace_back(work.stage.axes.size(), 1);
    if (work.vector_axis >= 0) tiles.back()[work.vector_axis] = size;
  }
  const int most_axes = work.vector_axis >= 0 && !has(work.reduced, work.vector_axis) ? 1 : 2;
  for (int axis = work.stage.rank() - 1; axis >= 0 && !work.stage.is_scatter(); --axis) {
    if (axis == work.vector_axis || has(work.reduced | work.ragged, axis)) continue;
    const bool is_short =
        as_integer(work.stage.axes[axis].extent).value_or(ir::kMaxExtent) <= kShortAxis;
    for (std::size_t n = 0, count = tiles.size(); n < count; ++n) {
      int tiled = 0;
      for (int other = 0; other < work.stage.rank(); ++other)
        tiled += other != work.vector_axis && tiles[n][other] > 1 ? 1 : 0;
      if (tiled >= most_axes + (is_short ? 1 : 0)) continue;
      for (int rows = 2; rows <= std::min<std::int64_t>(std::max(kCosts.tile.most_rows, work.lanes),
                                                        work.widths[axis]);
           ++rows) {
        const bool transposes = rows >= kCosts.load.transposed_rows &&
                                std::has_single_bit(static_cast<unsigned>(rows)) &&
                                rows <= work.lanes;
        if (rows > kMostRowsOfMap && is_crowded(work, axis)) break;
        if (!transposes &&
            rows > (work.stage.has_reduction() ? kCosts.tile.most_rows : kMostRowsOfMap))
          continue;
        std::vector<int> tile = tiles[n];
        tile[axis] = rows;
        if (work.points(tile, ~std::uint64_t{0}) <= work.group.machine().vector_registers)
          tiles.push_back(std::move(tile));
      }
    }
  }
  for (std::vector<int>& tile : matrix_tiles(work)) tiles.push_back(std::move(tile));
  for (std::vector<int>& tile : tiles) {
    for (int axis = 0; axis < work.stage.axis_count(); ++axis) {
      if (const int given = work.group.constraints(work.number).tile[axis]; given > 0)
        tile[axis] = given;
    }
  }
  return tiles;
}

}  // namespace kiln::planner::cpu
