#include "planner/cpu/products.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/algebra/build.h"
#include "planner/blocking.h"
#include "planner/costs.h"
#include "planner/operands.h"

namespace kiln::planner {
namespace {

// Rows of an operand that is streamed from memory, read side by side. Prefetchers follow this many.
constexpr std::int64_t kStreams = 16;
// Tiles of rows that are packed at once.
constexpr std::int64_t kRowTilesPacked = 8;
// Cycles. A row of results that is cut stops the prefetcher, and leaves two threads sharing a line.
constexpr double kPerCutRow = 100;
// Cycles of work in a block of small products, however long the batch. In a much larger one, the
// next could not be prefetched, and blocks of rows would each read the other operand from memory.
constexpr double kPerBatchBlock = 20000;

// The operand that is loaded as vectors and has the most to load.
std::optional<Operand> find_panel(const ScheduledGraph& scheduled, int number) {
  const Stage& stage = scheduled.graph.stages[number];
  const int vector_axis = scheduled.nests[number].vector_axis;
  if (vector_axis < 0 || vector_axis >= stage.rank() || stage.axis_count() == stage.rank())
    return std::nullopt;
  const Widths extents = scheduled.typical_extents(number);
  std::optional<Operand> panel;
  for (const Operand& operand : operands_of(scheduled, number)) {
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
  return machine.l2_bytes >= std::int64_t{1024} * 1024 ? 512 : 384;
}

// As many columns as fill half the second-level cache, which leaves room for what passes through.
std::int64_t panel_columns(const ScheduledGraph& scheduled, int number, double depth) {
  const Stage& stage = scheduled.graph.stages[number];
  double bytes = 0;
  for (const Component& component : stage.reduction.components)
    bytes += static_cast<double>(size_of(component.element->type));
  const auto columns = static_cast<std::int64_t>(
      static_cast<double>(scheduled.problem.machine.l2_bytes) / 2 / (depth * bytes));
  const int tile = scheduled.nests[number].tile[scheduled.nests[number].vector_axis];
  return std::max<std::int64_t>(columns / tile, 1) * tile;
}

// A second block costs a pass over the results, so one that is somewhat too long is better.
std::int64_t count_blocks(double terms, double depth) {
  return terms <= 1.6 * depth ? 1 : std::llround(terms / depth);
}

double likely_depth(const ScheduledGraph& scheduled, int number, const Widths& region) {
  const Stage& stage = scheduled.graph.stages[number];
  const double terms = volume(region, stage.rank(), stage.axis_count());
  return terms / static_cast<double>(count_blocks(
                     terms, static_cast<double>(usual_depth(scheduled.problem.machine))));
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
double block_terms(Planning& planning, int number, const Widths& region, std::size_t level,
                   std::int64_t depth) {
  const Stage& stage = planning.graph.stages[number];
  LoopNest& nest = planning.nests[number];
  double terms = 1;
  for (auto axis = nest.order.rbegin(); axis != nest.order.rend(); ++axis) {
    if (*axis < stage.rank()) continue;
    const std::vector<std::int64_t>& wished = planning.wishes[number].blocks[*axis];
    std::int64_t size = wished.empty() || wished.back() == schedules::kWhole
                            ? region[*axis]
                            : std::min(region[*axis], wished.back());
    if (wished.empty() && nest.blocks[*axis].size() <= level + 1 &&
        (!stage.reduction.ordered || *axis == stage.rank())) {
      const double room = std::max(1.0, static_cast<double>(depth) / terms);
      const auto blocks = count_blocks(static_cast<double>(size), room);
      size = ir::round_up(ir::ceil_div(size, blocks), terms == 1 && blocks > 1 ? 16 : 1);
      const bool may_grow = !as_integer(stage.axes[*axis].extent) && terms == 1 &&
                            nest.blocks[*axis][0] == schedules::kWhole;
      if (blocks > 1 || may_grow)
        add_level(nest, *axis, level, blocks > 1 ? size : ir::round_up(std::max(size, depth), 16));
    }
    terms *= static_cast<double>(size);
  }
  return terms;
}

}  // namespace

bool is_outer_product(const ScheduledGraph& scheduled, int stage) {
  const auto panel = find_panel(scheduled, stage);
  return panel &&
         reuse_of(*panel, scheduled.graph.stages[stage], scheduled.typical_extents(stage)) >= 24;
}

Widths share_out_product(Planning& planning, int number) {
  const Stage& stage = planning.graph.stages[number];
  const LoopNest& nest = planning.nests[number];
  const Operand panel = *find_panel(planning, number);
  const Widths extents = planning.typical_extents(number);
  const int columns = nest.vector_axis;
  const int threads = planning.problem.machine.threads;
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
      static_cast<double>(panel_columns(planning, number, likely_depth(planning, number, extents)));
  const auto packed = is_worth_staging(planning, number, panel, columns, extents);
  const double per_term = instructions_per_term(planning, number) / 2 / nest.lanes;
  const double per_packed = packed && !is_constant(planning, panel)
                                ? 0.25 + staging_cycles(planning, number, panel, columns)
                                : 0;
  const double total = volume(extents, 0, stage.rank()) * terms * per_term;
  const double batch_blocks = std::clamp<double>(total / kPerBatchBlock, 1, ir::kMaxExtent);
  spread(block, extents, batch, nest, packed ? ir::kMaxExtent : std::llround(batch_blocks));

  const auto cycles = [&](const Widths& b) {
    double tasks = static_cast<double>(nest.parts);
    for (int axis = 0; axis < stage.rank(); ++axis)
      tasks *= static_cast<double>(ir::ceil_div(extents[axis], b[axis]));
    const double results = volume(b, 0, stage.rank());
    const double packing = per_packed / reuse_of(panel, stage, b);
    const double runs = results / static_cast<double>(b[columns]);
    const double task = results * terms * (per_term + packing) +
                        runs * (0.15 * terms + (b[columns] < extents[columns] ? kPerCutRow : 0)) +
                        200;
    // The last block along an axis may be short, but a thread that starts a full one must finish
    // it.
    const double share = task * volume(extents, 0, stage.rank()) * static_cast<double>(nest.parts) /
                         results / threads;
    if (threads == 1 || tasks == 1) return share * threads;
    return std::max(share, task * std::floor((tasks + threads - 1.5) / threads)) +
           task * (std::fmod(tasks, threads) == 0 ? 0.1 : 0.5) + 4000;
  };
  Widths best = block;
  double least = std::numeric_limits<double>::infinity();
  std::int64_t best_row_blocks = 1;
  const auto fewest =
      static_cast<std::int64_t>(std::ceil(static_cast<double>(extents[columns]) / (1.15 * widest)));
  for (std::int64_t column_blocks = fewest; column_blocks < fewest + std::int64_t{2} * threads;
       ++column_blocks) {
    for (std::int64_t row_blocks = 1; row_blocks <= std::int64_t{4} * threads; ++row_blocks) {
      spread(block, extents, {columns}, nest, column_blocks);
      spread(block, extents, rows, nest, row_blocks);
      if (const double time = cycles(block); time < least)
        std::tie(best, least, best_row_blocks) = std::tuple(block, time, row_blocks);
    }
  }
  if (planning.wishes[number].blocks[columns].empty()) {
    best[columns] = choose_block(planning, number, "columns", best[columns], extents[columns],
                                 nest.tile[columns]);
  }
  if (std::ranges::any_of(rows,
                          [&](int axis) { return planning.wishes[number].blocks[axis].empty(); })) {
    spread(best, extents, rows, nest,
           planning.choose(
               number, "row blocks",
               {best_row_blocks, 2 * best_row_blocks, 1, threads, std::int64_t{4} * threads}));
  }
  return best;
}

void block_for_caches(Planning& planning, int number, const Widths& region, bool is_sized) {
  const auto panel = find_panel(planning, number);
  LoopNest& nest = planning.nests[number];
  if (!panel || nest.online) return;
  const Stage& stage = planning.graph.stages[number];
  const Wish& wish = planning.wishes[number];
  const Machine& machine = planning.problem.machine;
  const int columns = nest.vector_axis;
  // A root that blocks its reduction for its members' sake has small regions already.
  for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
    if (nest.blocks[axis][0] != schedules::kWhole && wish.blocks[axis].empty()) return;
  }
  if (std::ranges::any_of(planning.nests, [&](const LoopNest& other) {
        return other.online && other.host == number;
      }))
    return;
  const std::size_t level = nest.place == Place::memory && !is_sized ? 1 : 0;
  const bool terms_open = std::any_of(wish.blocks.begin() + stage.rank(), wish.blocks.end(),
                                      [](auto& sizes) { return sizes.empty(); });
  const double terms = volume(region, stage.rank(), stage.axis_count());
  const double panel_bytes = terms * static_cast<double>(region[columns]) *
                             static_cast<double>(size_of(panel->read->type));

  if (!is_worth_staging(planning, number, *panel, columns, region) &&
      reuse_of(*panel, stage, region) < 24) {
    // Read once, from far away: go along a few of its rows, rather than down all of them.
    const bool streamed = panel_bytes > static_cast<double>(machine.l2_bytes) / 2 &&
                          region[columns] > std::int64_t{2} * nest.tile[columns];
    if (streamed && terms_open)
      block_terms(planning, number, region, level,
                  planning.choose(number, "streams",
                                  {kStreams, kStreams / 2, 2 * kStreams, 16 * kStreams}));
    return;
  }

  // Nothing of it is worth keeping in a cache, and blocks would only interrupt the streams.
  if (is_streamed(planning, number, *panel)) return;

  std::int64_t depth = usual_depth(machine);
  if (terms > 256 && terms_open)
    depth = planning.choose(number, "depth", {depth, 256, 512, 384, 768, 192, 1024, 128});
  const double block_depth = block_terms(planning, number, region, level, depth);
  const std::int64_t widest = panel_columns(planning, number, block_depth);
  if (!is_sized && wish.blocks[columns].empty() && region[columns] > widest + widest / 2) {
    add_level(nest, columns, level, balanced(widest, region[columns], nest.tile[columns]));
  }

  // An operand that is broadcast from a copy is packed a few rows at a time.
  const int rows = static_cast<int>(
      std::ranges::find_if(
          nest.tile, [&](const int& size) { return size > 1 && &size != &nest.tile[columns]; }) -
      nest.tile.begin());
  if (rows >= stage.rank() || !wish.blocks[rows].empty() ||
      region[rows] <= 2 * kRowTilesPacked * nest.tile[rows])
    return;
  for (const Operand& operand : operands_of(planning, number)) {
    if (!uses(operand.expr, columns) && uses(operand.expr, rows) &&
        is_worth_staging(planning, number, operand, columns, region)) {
      add_level(nest, rows, level + 1, kRowTilesPacked * nest.tile[rows]);
    }
  }
}

}  // namespace kiln::planner
