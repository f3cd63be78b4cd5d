#include "planner/cpu/packing.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/cpu/matrix_unit.h"

namespace kiln::planner::cpu {
namespace {

using Packing = schedules::Staging::Kind;

// The rows of one register tile.
constexpr double kMostStreamedUses = 6;
// Terms that are further apart than this take few of a cache's sets, and many pages.
constexpr double kWidestVectorGap = 128;
constexpr double kWidestBroadcastGap = 512;

bool slides(const Expr& read) {
  return std::ranges::any_of(read->operands, [](const Expr& coordinate) {
    return (coordinate->indices & (coordinate->indices - 1)) != 0;
  });
}

// The free axis along which a broadcast operand has rows so short that its copy can keep them, and
// need not be transposed; or -1.
int axis_of_short_rows(const Group& group, int number, const Operand& operand, int vector_axis) {
  const Stage& stage = group.stage(number);
  if (uses(operand.expr, vector_axis) ||
      bytes_between_terms(group, stage, operand) > kWidestBroadcastGap)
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
  return bytes <= l2 ? 0.005 : bytes <= 16 * l2 ? 0.05 : 0.3;
}

// A tile of a streamed operand takes from several panels: memory serves four streams a third
// faster than one.
int panel_width(const Group& group, const PackingSite& site) {
  const LoopNest& nest = group.nest(site.stage);
  const int tile = nest.tile[nest.vector_axis];
  int streams = is_streamed(group, site.stage, site.operand) ? 4 : 1;
  while (tile / nest.lanes % streams != 0) --streams;
  return tile / streams;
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
  const double reuse = reuse_of(operand, group.stage(stage), widths);
  const double all_reuse = reuse_of(operand, group.stage(stage), extents);
  const bool constant = is_constant(group, operand);

  // A shared copy is made once, but comes from further away each time; a wide one, the more so.
  Packing best = is_worth_staging(group, stage, operand, nest.vector_axis, widths)
                     ? Packing::per_block
                     : Packing::in_place;
  if (is_whole && is_worth_staging(group, stage, operand, nest.vector_axis, extents)) {
    const double overhead =
        staging_cycles(group, stage, operand, nest.vector_axis) * 2 * nest.lanes / reuse;
    const bool widens = size_of(operand.expr->type) > size_of(operand.read->type);
    if ((constant && !widens) || (all_reuse >= 4 * reuse && overhead > worth_sharing(group, site)))
      best = Packing::once;
  }
  if (all_reuse < 3 && best == Packing::in_place) return best;

  std::vector<std::int64_t> options = {static_cast<int>(best), static_cast<int>(Packing::per_block),
                                       static_cast<int>(Packing::in_place)};
  if (is_whole && (all_reuse > reuse || constant))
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
  const bool transposes = group.stride_along(site.operand.read, *in_vectors) > 4;
  if (found != axes.end() && nest.vector_axis < stage.rank() && stage.axis_count() > stage.rank()) {
    layout.panel_width = panel_width(group, site);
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
  return is_constant(group, operand) && reuse_of(operand, stage, extents) <= kMostStreamedUses &&
         bytes > static_cast<double>(group.machine().l2_bytes) / 2;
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
  if (operand.is_plain() && is_constant(group, operand) && is_vector && !slides(operand.read) &&
      (stride > 1 || (vector_axis < stage.rank() && widths[vector_axis] > 32))) {
    return true;
  }
  if (is_vector && stride > 1) return reuse >= 3;
  if (!operand.is_plain()) return reuse >= (is_vector ? 12 : 40);
  if (group.is_local(operand.read->value) || slides(operand.read)) return false;

  // A plain operand is copied for the caches' sake.
  double terms = 1;
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis)
    terms *= static_cast<double>(widths[axis]);
  const double gap = bytes_between_terms(group, stage, operand);
  const bool scattered = gap > (is_vector ? kWidestVectorGap : kWidestBroadcastGap) &&
                         gap * terms > static_cast<double>(group.machine().l1_bytes);
  return scattered && reuse >= (is_vector ? 24 : 96);
}

double instructions_per_term(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  std::vector<Expr> packed;
  for (const Operand& operand : operands_of(group, number)) {
    if (reuse_of(operand, stage, group.extents(number)) >= 12) packed.push_back(operand.expr);
  }
  return std::max(1.0, total_instructions(stage.elements()) - total_instructions(packed) +
                           step_instructions(stage.reduction));
}

double staging_cycles(const Group& group, int stage, const Operand& operand, int vector_axis) {
  // The copy runs along the vectors, or along short rows, or else along the terms.
  const bool crosses_rows = uses(operand.expr, vector_axis)
                                ? group.stride_along(operand.read, vector_axis) > 1
                                : bytes_between_terms(group, group.stage(stage), operand) > 64 &&
                                      axis_of_short_rows(group, stage, operand, vector_axis) < 0;
  const double transposing = !crosses_rows ? 0 : uses(operand.expr, vector_axis) ? 3 : 8;
  return (2 + transposing + total_instructions({&operand.expr, 1}) / 2) /
         native_lanes(group.stage(stage), group.machine());
}

}  // namespace kiln::planner::cpu
