#include "planner/cpu/matrix_unit.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/algebra/build.h"
#include "support/log.h"

namespace kiln::planner::cpu {
namespace {

using graph::AxisKind;
using graph::Tensorization;

// At most how many points of a reduced axis one tile takes in before it hands over its sums.
std::int64_t longest_sum(const Stage& stage, const LoopNest& nest, int axis) {
  std::int64_t length = ir::Facts().upper(stage.axes[axis].extent).value_or(ir::kMaxExtent);
  if (axis == nest.split_axis) length = ir::ceil_div(length, nest.parts);
  for (const std::int64_t size : nest.blocks[axis])
    length = size == schedules::kWhole ? length : std::min(length, size);
  return length;
}

// Whether `factor` reads a matrix whose rows run along one axis and follow one another along the
// other. The unit loads a register from 16 such rows.
bool is_matrix(const ScheduledGraph& scheduled, const Expr& factor, int along, int across) {
  if (factor->op != Op::read) return false;
  const int contiguous = scheduled.inner_dimension(static_cast<int>(factor->value));
  return contiguous >= 0 && factor[contiguous] == ir::index(along) &&
         std::ranges::count(factor->operands, ir::index(across)) == 1;
}

}  // namespace

std::optional<Tensorization> match_matrix_unit(const graph::Contraction& contraction, int column,
                                               const Machine& machine) {
  if (column < 0) return std::nullopt;
  const auto [product, axes, is_swapped] = contraction.with_column(column);
  if (axes[column] == AxisKind::batch || axes[column] == AxisKind::contracted) return std::nullopt;
  const auto* instruction =
      graph::find_instruction(machine, targets::MatrixInstruction::Family::amx, product);
  if (instruction == nullptr) return std::nullopt;
  return Tensorization{.instruction = instruction, .column = column, .is_swapped = is_swapped};
}

bool is_matrix_tile(const Tensorization& unit, std::span<const int> tile) {
  for (int axis = 0; axis < std::ssize(tile); ++axis) {
    if (tile[axis] > 1 && axis != unit.row && axis != unit.column) return false;
  }
  return fits(unit, tile);
}

std::optional<Tensorization> match_matrix_unit(const Stage& stage, const LoopNest& nest,
                                               const Machine& machine) {
  const auto contraction = graph::find_contraction(stage);
  auto unit =
      contraction ? match_matrix_unit(*contraction, nest.vector_axis, machine) : std::nullopt;
  if (!unit || nest.lanes != unit->instruction->shape.n) return std::nullopt;
  unit->inner = nest.innermost_reduced_axis(stage.rank());
  const std::vector<AxisKind> axes = contraction->with_column(unit->column).axes;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (axes[axis] == AxisKind::row && nest.tile[axis] > 1) unit->row = axis;
    if (axes[axis] == AxisKind::contracted && axis != unit->inner && nest.unroll[axis] > 1)
      return std::nullopt;
  }
  const targets::MatrixInstruction& instruction = *unit->instruction;
  if (unit->row < 0 || unit->inner < 0 || !is_matrix_tile(*unit, nest.tile) ||
      longest_sum(stage, nest, unit->inner) < instruction.tile.min_sum / instruction.packing)
    return std::nullopt;
  return unit;
}

std::optional<Tensorization> choose_matrix_unit(const ScheduledGraph& scheduled, int number) {
  const Stage& stage = scheduled.graph.stages[number];
  const auto unit = match_matrix_unit(stage, scheduled.nests[number], scheduled.problem.machine);
  if (!unit) return std::nullopt;
  const graph::Product product = graph::find_contraction(stage)->with_column(unit->column).product;
  const bool is_staged = is_matrix(scheduled, product.left.value, unit->inner, unit->row) &&
                         is_matrix(scheduled, product.right.value, unit->column, unit->inner);
  if (is_staged) return unit;
  log_step(fmt::format("{} has a tile for {}, but uses vectors, since an operand is not staged",
                       scheduled.graph.tensors[number].name, unit->instruction->name));
  return std::nullopt;
}

}  // namespace kiln::planner::cpu
