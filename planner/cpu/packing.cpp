#include "planner/cpu/packing.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/algebra/build.h"
#include "planner/constant_panels.h"
#include "planner/costs.h"
#include "planner/cpu/matrix_unit.h"
#include "planner/folding.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

using Packing = schedules::Staging::Kind;

bool slides(const Expr& read) {
  return std::ranges::any_of(read->operands, [](const Expr& coordinate) {
    return (coordinate->indices & (coordinate->indices - 1)) != 0;
  });
}

// Whether the constant that it reads is kept in panels, if the stage's vectors run along this axis.
bool lies_in_panels(const Group& group, int number, const Operand& operand, int vector_axis) {
  const Stage& stage = group.stage(number);
  return panel_order(group.problem(), group.graph(), operand.read, stage.rank(), vector_axis,
                     native_lanes(stage, group.machine()))
      .has_value();
}

// Whether each term works out its position by division, as behind a reshape that joins heads.
bool divides_terms(const Stage& stage, const Operand& operand) {
  return operand.coarse_term_axis < 0 && std::ranges::any_of(
                                             find_all(Op::div, operand.read->operands),
                                             [&](const Expr& quotient) {
                                               return is_data_free(quotient) &&
                                                      quotient->last_index >= stage.rank();
                                             });
}

// The free axis along which a broadcast operand has rows so short that its copy can keep them, and
// need not be transposed; or -1.
int axis_of_short_rows(const Group& group, int number, const Operand& operand, int vector_axis) {
  const Stage& stage = group.stage(number);
  if (uses(operand.expr, vector_axis) ||
      bytes_between_terms(group, stage, operand) > kCosts.packing.widest_broadcast_gap)
    return -1;
  for (int axis = 0; axis < stage.rank() && stage.axis_count() > stage.rank(); ++axis) {
    if (group.stride_along(operand.read, axis) == 1) return axis;
  }
  return -1;
}

// The share of the time above which packing again and again costs more than a shared copy.
double worth_sharing(const Group& group, const PackingSite& site) {
  const Widths& extents = group.extents(site.stage);
  auto bytes = static_cast<double>(size_of(site.operand.expr->type));
  for (int axis = 0; axis < std::ssize(extents); ++axis)
    bytes *= uses(site.operand.expr, axis) ? static_cast<double>(extents[axis]) : 1;
  const auto l2 = static_cast<double>(group.machine().l2_bytes);
  if (bytes <= l2) return kCosts.packing.share_from_l2;
  return bytes <= kCosts.packing.shared_l3 * l2 ? kCosts.packing.share_from_l3
                                                : kCosts.packing.share_from_dram;
}

// The order of a transposing copy's loops in which its source is read along its rows.
std::vector<int> along_rows(const Group& group, const Operand& operand, const CopyLayout& layout) {
  for (int n = 0; n < std::ssize(layout.axes); ++n) {
    if (group.stride_along(operand.read, layout.axes[n]) == graph::packing_of(operand.expr))
      return {*layout.vector_axis, n};
  }
  return {};
}

}  // namespace

Packing choose_packing(const Group& group, const PackingSite& site, DecisionLog& log) {
  const auto& [stage, operand, number, widths, is_whole] = site;
  const LoopNest& nest = group.nest(stage);
  const Widths& extents = group.extents(stage);
  if (group.stage(stage).axis_count() == group.stage(stage).rank()) {
    return is_packed_for_map(group, stage, operand.read->value, nest.vector_axis)
               ? Packing::once
               : Packing::in_place;
  }
  const double reuse = reuse_of(operand, group.stage(stage), widths);
  const double all_reuse = reuse_of(operand, group.stage(stage), extents);
  const bool constant = is_constant(group, operand);

  // It is kept in panels as it is, so there is nothing to gain from a copy in a call.
  if (constant && is_picked(operand) && uses(operand.expr, nest.vector_axis))
    return Packing::in_place;
  if (constant && operand.is_plain() && !group.stage(stage).prepared &&
      lies_in_panels(group, stage, operand, nest.vector_axis))
    return Packing::once;
  // Binding would make the one copy, and keep it.
  const bool may_share = is_whole && !widens_constants(group.graph(), operand.expr);

  // A shared copy is made once, but comes from further away each time; a wide one, the more so.
  Packing best = is_worth_staging(group, stage, operand, nest.vector_axis, widths)
                     ? Packing::per_block
                     : Packing::in_place;
  if (may_share && is_worth_staging(group, stage, operand, nest.vector_axis, extents)) {
    const double overhead = staging_cycles(group, stage, operand, nest.vector_axis) *
                            kCosts.core.instructions_per_cycle * nest.lanes / reuse;
    // Bytes that are packed into lanes may be widened on the way.
    const int packing = graph::packing_of(operand.expr);
    const bool widens =
        packing > 1 && size_of(operand.expr->type) > packing * size_of(operand.read->type);
    if ((constant && !is_picked(operand) && !widens) ||
        (all_reuse >= kCosts.packing.shared_reuse * reuse && overhead > worth_sharing(group, site)))
      best = Packing::once;
  }
  if (all_reuse < kCosts.packing.strided_reuse && best == Packing::in_place) return best;

  std::vector<std::int64_t> options = {static_cast<int>(best), static_cast<int>(Packing::per_block),
                                       static_cast<int>(Packing::in_place)};
  if (may_share && (all_reuse > reuse || constant))
    options.push_back(static_cast<int>(Packing::once));
  return static_cast<Packing>(log.choose(stage, fmt::format("route.{}", number), options));
}

CopyLayout lay_out_copy(const Group& group, const PackingSite& site, Packing kind,
                        CopyLayout usual) {
  CopyLayout layout = std::move(usual);
  std::vector<int>& axes = layout.axes;
  if (axes.empty()) return layout;
  const Stage& stage = group.stage(site.stage);
  const LoopNest& nest = group.nest(site.stage);
  // The matrix unit needs the terms of each row next to one another.
  const int rows = match_matrix_unit(stage, nest, group.machine())
                       ? -1
                       : axis_of_short_rows(group, site.stage, site.operand, nest.vector_axis);
  std::ranges::stable_partition(axes, [&](int axis) { return axis != rows; });

  const auto found = std::ranges::find(axes, nest.vector_axis);
  const auto in_vectors = found == axes.end() ? axes.end() - 1 : found;
  layout.vector_axis = static_cast<int>(in_vectors - axes.begin());
  const bool transposes =
      group.stride_along(site.operand.read, *in_vectors) > kCosts.load.longest_shuffle;
  if (found != axes.end() && nest.vector_axis < stage.rank() && stage.axis_count() > stage.rank()) {
    layout.panel_width = nest.tile[nest.vector_axis];
    layout.panel_depth = static_cast<int>(
        std::ranges::count_if(axes, [&](int axis) { return axis >= stage.rank(); }));
    // Across rows, a transposing copy has enough in its registers with one vector.
    layout.vector_tile = transposes ? nest.lanes : layout.panel_width;
  }
  if (transposes && kind == Packing::per_block)
    layout.order = along_rows(group, site.operand, layout);
  return layout;
}

double bytes_between_terms(const Group& group, const Stage& stage, const Operand& operand) {
  double least = 0;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    const double stride = group.stride_along(operand.read, axis);
    if (stride > 0 && (least == 0 || stride < least)) least = stride;
  }
  return least * static_cast<double>(size_of(operand.read->type));
}

bool is_streamed(const Group& group, int number, const Operand& operand) {
  const Stage& stage = group.stage(number);
  const Widths& extents = group.extents(number);
  auto bytes = static_cast<double>(size_of(operand.expr->type));
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (uses(operand.expr, axis))
      bytes *= static_cast<double>(ir::ceil_div(extents[axis], operand.grain_of(axis)));
  }
  return is_constant(group, operand) &&
         reuse_of(operand, stage, extents) <= kCosts.packing.most_streamed_uses &&
         bytes > static_cast<double>(group.machine().l2_bytes) * kCosts.memory.resident_l2;
}

bool is_packed_for_map(const Group& group, int number, std::int64_t tensor, int vector_axis) {
  const Stage& stage = group.stage(number);
  if (stage.has_reduction() || stage.is_scatter() || vector_axis < 0 ||
      !group.graph().is_constant(static_cast<int>(tensor)))
    return false;
  // A schedule says one thing for all the reads of a tensor.
  bool is_read = false;
  for (const Operand& operand : operands_of(group, number)) {
    if (std::ranges::none_of(reads_in({&operand.expr, 1}),
                             [&](const Expr& read) { return read->value == tensor; }))
      continue;
    const Expr& read = operand.read;
    if (read->last_index != vector_axis || slides(read) ||
        !std::ranges::all_of(read->operands, ir::is_data_free) ||
        group.stride_along(read, vector_axis) <= 1 ||
        reuse_of(operand, stage, group.extents(number)) < kCosts.packing.strided_reuse)
      return false;
    is_read = true;
  }
  return is_read;
}

bool is_worth_staging(const Group& group, int number, const Operand& operand, int vector_axis,
                      const Widths& widths) {
  const Stage& stage = group.stage(number);
  if (stage.axis_count() == stage.rank() || group.nest(number).online) return false;
  if (operand.coarse_axis >= 0 && operand.coarse_axis == vector_axis) return false;
  const double reuse = reuse_of(operand, stage, widths);
  const bool is_vector = uses(operand.expr, vector_axis);
  const double stride = group.stride_along(operand.read, vector_axis);
  // What is bound ahead of time costs nothing to rearrange.
  if (is_vector && is_constant(group, operand)) {
    if (is_picked(operand)) return lies_in_panels(group, number, operand, vector_axis);
    const bool is_long =
        vector_axis < stage.rank() && widths[vector_axis] > kCosts.packing.longest_constant_row;
    if ((stride > 1 || is_long) &&
        (operand.is_plain() || is_foldable(group.problem(), group.graph(), stage, operand.expr)) &&
        (!slides(operand.read) || lies_in_panels(group, number, operand, vector_axis)))
      return true;
  }
  if (is_vector && stride > 1) return reuse >= kCosts.packing.strided_reuse;
  if (!operand.is_plain() || (!is_vector && divides_terms(stage, operand)))
    return reuse >= (is_vector ? kCosts.packing.computed_vector_reuse
                               : kCosts.packing.computed_broadcast_reuse);
  if (group.is_local(operand.read->value) || slides(operand.read)) return false;

  // A plain operand is copied for the caches' sake.
  double terms = 1;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis)
    terms *= static_cast<double>(widths[axis]);
  const double gap = bytes_between_terms(group, stage, operand);
  const bool scattered =
      gap > (is_vector ? kCosts.packing.widest_vector_gap : kCosts.packing.widest_broadcast_gap) &&
      gap * terms > static_cast<double>(group.machine().l1_bytes);
  return scattered && reuse >= (is_vector ? kCosts.packing.spread_vector_reuse
                                          : kCosts.packing.spread_broadcast_reuse);
}

double instructions_per_term(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  std::vector<Expr> packed;
  for (const Operand& operand : operands_of(group, number)) {
    if (reuse_of(operand, stage, group.extents(number)) >= kCosts.packing.computed_vector_reuse)
      packed.push_back(operand.expr);
  }
  return std::max(1.0, total_instructions(stage.elements()) - total_instructions(packed) +
                           step_instructions(stage.reduction));
}

double staging_cycles(const Group& group, int stage, const Operand& operand, int vector_axis) {
  // The copy runs along the vectors, or along short rows, or else along the terms.
  const bool crosses_rows = uses(operand.expr, vector_axis)
                                ? group.stride_along(operand.read, vector_axis) > 1 &&
                                      !lies_in_panels(group, stage, operand, vector_axis)
                                : bytes_between_terms(group, group.stage(stage), operand) >
                                          kCosts.packing.widest_row_gap &&
                                      axis_of_short_rows(group, stage, operand, vector_axis) < 0;
  const double transposing = !crosses_rows ? 0
                             : uses(operand.expr, vector_axis)
                                 ? kCosts.packing.transpose_for_vectors
                                 : kCosts.packing.transpose_for_broadcasts;
  return (kCosts.packing.copy + transposing +
          total_instructions({&operand.expr, 1}) / kCosts.core.instructions_per_cycle) /
         native_lanes(group.stage(stage), group.machine());
}

}  // namespace kiln::planner::cpu
