#include "planner/cpu/products.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/algebra/build.h"
#include "planner/companions.h"
#include "planner/costs.h"
#include "planner/cpu/block_sizes.h"
#include "planner/cpu/packing.h"
#include "planner/cpu/weight_blocks.h"
#include "planner/size_classes.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// Blocks of terms are multiples of this, and so start at whole vectors.
constexpr std::int64_t kTermUnit = 16;
// The tuner tries other depths only for a sum that is longer than this.
constexpr double kLongestUntunedSum = 256;
// The most blocks for each thread that are tried, across the columns and across the rows.
constexpr std::int64_t kColumnBlocksPerThread = 2;
constexpr std::int64_t kRowBlocksPerThread = 4;
// Rows of an operand that is streamed from memory, read side by side.
constexpr std::int64_t kStreams = kCosts.memory.most_streams;

// The operand that is loaded as vectors and has the most to load.
std::optional<Operand> find_panel(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  const int vector_axis = group.nest(number).vector_axis;
  if (vector_axis < 0 || vector_axis >= stage.rank() || stage.axis_count() == stage.rank())
    return std::nullopt;
  const Widths& extents = group.extents(number);
  std::optional<Operand> panel;
  for (const Operand& operand : operands_of(group, number)) {
    if (uses(operand.expr, vector_axis) &&
        (!panel || reuse_of(operand, stage, extents) < reuse_of(*panel, stage, extents)))
      panel = operand;
  }
  return panel;
}

double volume(const Widths& widths, int first, int end) {
  double product = 1;
  for (int axis = first; axis < end; ++axis) product *= static_cast<double>(widths[axis]);
  return product;
}

// Each block of terms costs a pass over the results, and each block of columns one over the rows.
std::int64_t usual_depth(const Machine& machine) {
  return machine.l2_bytes >= kCosts.product.large_l2_bytes ? kCosts.product.depth_in_large_l2
                                                           : kCosts.product.depth_in_small_l2;
}

// As many columns as fill half the second-level cache, which leaves room for what passes through.
std::int64_t panel_columns(const Group& group, int number, double depth) {
  const Stage& stage = group.stage(number);
  double bytes = 0;
  for (const Component& component : stage.reduction.components)
    bytes += static_cast<double>(size_of(component.element->type));
  const auto columns = static_cast<std::int64_t>(static_cast<double>(group.machine().l2_bytes) *
                                                 kCosts.memory.resident_l2 / (depth * bytes));
  const int tile = group.nest(number).tile[group.nest(number).vector_axis];
  return std::max<std::int64_t>(columns / tile, 1) * tile;
}

// A second block costs a pass over the results, so one that is somewhat too long is better.
std::int64_t count_blocks(double terms, double depth) {
  return terms <= kCosts.product.depth_tolerance * depth ? 1 : std::llround(terms / depth);
}

double likely_depth(const Group& group, int number, const Widths& region) {
  const Stage& stage = group.stage(number);
  const double terms = volume(region, stage.rank(), stage.axis_count());
  return terms / static_cast<double>(
                     count_blocks(terms, static_cast<double>(usual_depth(group.machine()))));
}

// Cuts `axes`, outermost first, into about `count` blocks in all.
void spread(Widths& block, const Widths& extents, const std::vector<int>& axes,
            const LoopNest& nest, std::int64_t count) {
  for (const int axis : axes) {
    block[axis] =
        std::min(ir::round_up(ir::ceil_div(extents[axis], count), nest.tile[axis]), extents[axis]);
    count = ir::ceil_div(count, ir::ceil_div(extents[axis], block[axis]));
  }
}

void add_level(LoopNest& nest, int axis, std::size_t level, std::int64_t size) {
  if (nest.blocks[axis].size() <= level) nest.blocks[axis].resize(level + 1, schedules::kWhole);
  nest.blocks[axis][level] = size;
}

// Blocks the reduced axes, innermost last, to about `depth` terms. Gives how many that makes.
double block_terms(LoopNest& nest, const Group& group, int number, const Widths& region,
                   std::size_t level, std::int64_t depth) {
  const Stage& stage = group.stage(number);
  double terms = 1;
  for (auto axis = nest.order.rbegin(); axis != nest.order.rend(); ++axis) {
    if (*axis < stage.rank()) continue;
    const std::vector<std::int64_t>& given = group.constraints(number).blocks[*axis];
    std::int64_t size = given.empty() || given.back() == schedules::kWhole
                            ? region[*axis]
                            : std::min(region[*axis], given.back());
    if (given.empty() && nest.blocks[*axis].size() <= level + 1 &&
        (!stage.reduction.ordered || *axis == stage.rank())) {
      const double room = std::max(1.0, static_cast<double>(depth) / terms);
      const auto blocks = count_blocks(static_cast<double>(size), room);
      size = ir::round_up(ir::ceil_div(size, blocks), terms == 1 && blocks > 1 ? kTermUnit : 1);
      const std::int64_t deepest = ir::round_up(std::max(size, depth), kTermUnit);
      const Expr& extent = stage.axes[*axis].extent;
      const bool may_grow = !as_integer(extent) && may_exceed(extent, deepest) && terms == 1 &&
                            nest.blocks[*axis][0] == schedules::kWhole;
      if (blocks > 1 || may_grow) add_level(nest, *axis, level, blocks > 1 ? size : deepest);
    }
    terms *= static_cast<double>(size);
  }
  return terms;
}

}  // namespace

bool reuses_panel(const Group& group, int stage) {
  const auto panel = find_panel(group, stage);
  return panel && (reuse_of(*panel, group.stage(stage), group.extents(stage)) >=
                       kCosts.product.least_reuse ||
                   weight_blocks(group, stage, *panel));
}

Widths share_out_product(const Group& group, int number, DecisionLog& log) {
  const Stage& stage = group.stage(number);
  const LoopNest& nest = group.nest(number);
  const Operand panel = *find_panel(group, number);
  const Widths& extents = group.extents(number);
  const int columns = nest.vector_axis;
  const int threads = group.machine().threads;
  const double terms =
      volume(extents, stage.rank(), stage.axis_count()) / static_cast<double>(nest.parts);

  // Cutting a batch axis costs nothing, while each block of rows packs the panel again.
  std::vector<int> batch;
  std::vector<int> rows;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (axis != columns && axis != panel.coarse_axis)
      (uses(panel.expr, axis) ? batch : rows).push_back(axis);
  }
  Widths block = extents;
  if (panel.coarse_axis >= 0) block[panel.coarse_axis] = panel.grain;
  const double widest =
      static_cast<double>(panel_columns(group, number, likely_depth(group, number, extents)));
  const auto packed = is_worth_staging(group, number, panel, columns, extents);
  const double per_term =
      instructions_per_term(group, number) / kCosts.core.instructions_per_cycle / nest.lanes;
  const double per_packed =
      packed && !is_constant(group, panel)
          ? kCosts.product.panel_element + staging_cycles(group, number, panel, columns)
          : 0;
  const double total = volume(extents, 0, stage.rank()) * terms * per_term;
  const double batch_blocks =
      std::clamp<double>(total / kCosts.product.batch_block, 1, ir::kMaxExtent);
  spread(block, extents, batch, nest, packed ? ir::kMaxExtent : std::llround(batch_blocks));

  const auto cycles = [&](const Widths& b) {
    double tasks = static_cast<double>(nest.parts);
    for (int axis = 0; axis < stage.rank(); ++axis)
      tasks *= static_cast<double>(ir::ceil_div(extents[axis], b[axis]));
    const double results = volume(b, 0, stage.rank());
    const double packing = per_packed / reuse_of(panel, stage, b);
    const double runs = results / static_cast<double>(b[columns]);
    const double task = results * terms * (per_term + packing) +
                        runs * (kCosts.product.row_term * terms +
                                (b[columns] < extents[columns] ? kCosts.product.cut_row : 0)) +
                        kCosts.product.task;
    // The last block along an axis may be short, but a thread that starts a full one must finish
    // it.
    const double share = task * volume(extents, 0, stage.rank()) * static_cast<double>(nest.parts) /
                         results / threads;
    if (threads == 1 || tasks == 1) return share * threads;
    const double rounds = std::ceil((tasks - 1) / threads);
    return std::max(share, task * rounds) +
           task * (std::fmod(tasks, threads) == 0 ? kCosts.product.even_imbalance
                                                  : kCosts.product.uneven_imbalance) +
           kCosts.threads.launch;
  };
  Widths best = block;
  double least = std::numeric_limits<double>::infinity();
  std::int64_t best_row_blocks = 1;
  const auto fewest = static_cast<std::int64_t>(
      std::ceil(static_cast<double>(extents[columns]) / (kCosts.product.width_tolerance * widest)));
  for (std::int64_t column_blocks = fewest;
       column_blocks < fewest + kColumnBlocksPerThread * threads; ++column_blocks) {
    for (std::int64_t row_blocks = 1; row_blocks <= kRowBlocksPerThread * threads; ++row_blocks) {
      spread(block, extents, {columns}, nest, column_blocks);
      spread(block, extents, rows, nest, row_blocks);
      if (const double time = cycles(block); time < least)
        std::tie(best, least, best_row_blocks) = std::tuple(block, time, row_blocks);
    }
  }
  const std::optional<WeightBlocks> weights = weight_blocks(group, number, panel);
  if (weights) {
    best_row_blocks = weights->row_blocks;
    best[columns] = weights->columns;
  }
  if (group.constraints(number).blocks[columns].empty()) {
    best[columns] =
        choose_block(number, "columns", best[columns], extents[columns], nest.tile[columns], log);
  }
  if (std::ranges::any_of(
          rows, [&](int axis) { return group.constraints(number).blocks[axis].empty(); })) {
    spread(best, extents, rows, nest,
           log.choose(
               number, "row blocks",
               {best_row_blocks, 2 * best_row_blocks, 1, threads, kRowBlocksPerThread * threads}));
  }
  // A few rows more than is typical should not make a second pass over the weights.
  for (const int axis : rows) {
    if (weights && best[axis] == extents[axis] && !as_integer(stage.axes[axis].extent)) {
      const double others = reuse_of(panel, stage, best) / static_cast<double>(best[axis]);
      best[axis] = std::max<std::int64_t>(
          best[axis], std::llround(static_cast<double>(weights->most_rows) / others));
    }
  }
  return best;
}

LoopNest block_for_caches(const Group& group, int number, const Widths& region, bool is_sized,
                          DecisionLog& log) {
  const auto panel = find_panel(group, number);
  LoopNest nest = group.nest(number);
  if (!panel || nest.online || is_companion(group, number)) return nest;
  const Stage& stage = group.stage(number);
  const StageConstraints& constraints = group.constraints(number);
  const Machine& machine = group.machine();
  const int columns = nest.vector_axis;
  // A root that blocks its reduction for its members' sake has small regions already.
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    if (nest.blocks[axis][0] != schedules::kWhole && constraints.blocks[axis].empty()) return nest;
  }
  if (std::ranges::any_of(group.members(), [&](int member) {
        return group.nest(member).online && group.nest(member).host == number;
      }))
    return nest;
  const std::size_t level = nest.place == Place::memory && !is_sized ? 1 : 0;
  const bool terms_open =
      std::any_of(constraints.blocks.begin() + stage.rank(), constraints.blocks.end(),
                  [](auto& sizes) { return sizes.empty(); });
  const double terms = volume(region, stage.rank(), stage.axis_count());
  const double panel_bytes = terms * static_cast<double>(region[columns]) *
                             static_cast<double>(size_of(panel->read->type));

  if (!is_worth_staging(group, number, *panel, columns, region) &&
      reuse_of(*panel, stage, region) < kCosts.product.least_reuse) {
    // Read once, from far away: go along a few of its rows, rather than down all of them.
    const bool streamed =
        panel_bytes > static_cast<double>(machine.l2_bytes) * kCosts.memory.resident_l2 &&
        region[columns] > std::int64_t{2} * nest.tile[columns];
    if (streamed && terms_open)
      block_terms(
          nest, group, number, region, level,
          log.choose(number, "streams", {kStreams, kStreams / 2, 2 * kStreams, 16 * kStreams}));
    return nest;
  }

  // Nothing of it is worth keeping in a cache, and blocks would only interrupt the streams.
  const auto weights = is_sized ? weight_blocks(group, number, *panel) : std::nullopt;
  if (!weights && is_streamed(group, number, *panel)) return nest;

  std::int64_t depth =
      weights ? std::llround(static_cast<double>(weights->terms) / kCosts.product.depth_tolerance)
              : usual_depth(machine);
  if (terms > kLongestUntunedSum && terms_open)
    depth = log.choose(number, "depth", {depth, 256, 512, 384, 768, 192, 1024, 128});
  const double block_depth = block_terms(nest, group, number, region, level, depth);
  const std::int64_t widest = panel_columns(group, number, block_depth);
  if (!is_sized && constraints.blocks[columns].empty() &&
      static_cast<double>(region[columns]) >
          kCosts.product.fused_width_tolerance * static_cast<double>(widest)) {
    add_level(nest, columns, level, balanced(widest, region[columns], nest.tile[columns]));
  }

  // An operand that is broadcast from a copy is packed a few rows at a time.
  const int rows = static_cast<int>(
      std::ranges::find_if(
          nest.tile, [&](const int& size) { return size > 1 && &size != &nest.tile[columns]; }) -
      nest.tile.begin());
  if (rows >= stage.rank() || !constraints.blocks[rows].empty() ||
      region[rows] <= 2 * kCosts.product.row_tiles_packed * nest.tile[rows])
    return nest;
  for (const Operand& operand : operands_of(group, number)) {
    if (!uses(operand.expr, columns) && uses(operand.expr, rows) &&
        is_worth_staging(group, number, operand, columns, region)) {
      add_level(nest, rows, level + 1, kCosts.product.row_tiles_packed * nest.tile[rows]);
    }
  }
  return nest;
}

}  // namespace kiln::planner::cpu
