#include "planner/gpu/warpgroups.h"

#include <fmt/core.h>

#include <algorithm>

#include "graph/contraction.h"
#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "planner/companions.h"
#include "planner/gpu/blocks.h"
#include "targets/gpu_costs.h"

namespace kiln::planner::gpu {
namespace {

constexpr const targets::GpuCosts& kCosts = targets::kGpuCosts;

// The copy engine takes only rows that are a multiple of this.
constexpr std::int64_t kRowAlignment = 16;
// The sides of a block that the tuner is offered: for one warpgroup, for two, and the widest.
constexpr std::int64_t kNarrow = 64;
constexpr std::int64_t kWide = 128;
constexpr std::int64_t kWidest = 256;

// Of one warpgroup. A heavy product takes two registers for each.
std::int64_t most_results(const Product& product) {
  return product.wgmma->tile.max_results / (product.is_heavy ? 2 : 1);
}

// Whether TMA could copy a factor: a read, perhaps padded with zeros, of a box with whole rows.
bool is_box(const Group& group, const Product& product, Expr factor) {
  while (factor->op == Op::where && as_real(factor[2]) == 0.0) factor = graph::narrowed(factor[1]);
  if (factor->op != Op::read || factor->operands.size() < 2 || group.is_local(factor->value))
    return false;
  const auto steps_by_one = [](const Expr& coordinate) {
    return std::ranges::all_of(ir::Affine(coordinate).terms, [](const ir::Affine::Term& term) {
      return term.atom->last_index < 0 || (term.atom->op == Op::index && term.factor == 1);
    });
  };
  const std::int64_t row = group.typical(group.graph().tensors[factor->value].shape.back());
  return row * static_cast<std::int64_t>(size_of(factor->type)) % kRowAlignment == 0 &&
         factor->operands.back()->op == Op::index &&
         std::ranges::all_of(factor->operands, [&](const Expr& coordinate) {
           const bool moves = uses(coordinate, product.rows[0]) ||
                              uses(coordinate, product.column) || uses(coordinate, product.inner);
           return is_data_free(coordinate) && (!moves || steps_by_one(coordinate));
         });
}

// Whether the route should work and pay.
bool is_promising(const Group& group, int stage, const Product& product) {
  if (product.wgmma == nullptr || !is_available(*product.wgmma, group.machine())) return false;
  const Widths& extents = group.extents(stage);
  const graph::Product factors =
      graph::find_contraction(group.stage(stage))->with_column(product.column).product;
  const auto is_fused = [&](const Expr& read) { return group.is_local(read->value); };
  return extents[product.rows[0]] >= product.wgmma->tile.min_rows / 2 &&
         extents[product.column] >= product.wgmma->tile.min_columns / 2 &&
         std::ranges::all_of(group.constraints(stage).tile, [](int tile) { return tile == 0; }) &&
         is_box(group, product, graph::narrowed(factors.right.value)) &&
         (is_box(group, product, graph::narrowed(factors.left.value)) ||
          std::ranges::any_of(reads_in({&factors.left.value, 1}), is_fused));
}

}  // namespace

bool choose_warpgroups(const Group& group, DecisionLog& log) {
  int products = 0;
  int promising = 0;
  for (const int stage : group.stages()) {
    const auto product = as_product(group, stage);
    if (!product) continue;
    if (product->wgmma != nullptr &&
        group.constraints(stage).tile[product->inner] == product->wgmma->tile.terms)
      return true;
    ++products;
    promising += is_promising(group, stage, *product) ? 1 : 0;
  }
  // Blocks that a schedule gives without a tile were most likely meant for warps.
  const bool is_open = std::ranges::all_of(group.constraints(group.root()).blocks, &Widths::empty);
  // Companions read their operands in two ways, and a TMA box has one reader.
  return products > 0 && promising == products && !has_companions(group) &&
         log.decide(group.root(), "wgmma", is_open);
}

void block_for_warpgroups(const Group& group, const Product& product, Widths& block,
                          DecisionLog& log) {
  const int root = group.root();
  const Widths& extents = group.extents(root);
  const auto pick = [&](int axis, Widths sizes, std::int64_t least, std::int64_t most) {
    if (group.constraints(root).blocks[axis].empty() && may_block(group, axis)) {
      most = std::max(least, std::min(most, power_of_two_above(extents[axis])));
      for (std::int64_t& size : sizes) size = std::clamp(size, least, most);
      block[axis] = log.choose(root, fmt::format("block.{}", axis), sizes);
    }
    return std::max(least, power_of_two_above(block[axis]));
  };
  const MatrixInstruction::Tile& limits = product.wgmma->tile;
  const bool chained = is_chained(group);
  const double blocks = count_blocks(group, root, block);
  const double processors = group.machine().gpu->multiprocessors;
  const bool is_tall = chained || blocks >= processors;

  std::int64_t rows = pick(product.rows[0], {is_tall ? kWide : kNarrow, kWide, kNarrow, kWidest},
                           limits.min_rows, chained ? kWide : kWidest);
  for (const int axis : std::span(product.rows).subspan(1))
    rows *= pick(axis, {is_tall ? 2 : 1, 1}, 1, kWide / rows);
  if (chained) {
    pick(product.column, {kWide}, limits.min_columns, kWide);
    // A causal mask ends the terms where the block's rows end, which must be after whole steps.
    pick(product.inner, {kWide, kNarrow}, limits.terms, product.is_heavy ? kNarrow : rows);
    return;
  }
  const std::int64_t columns =
      blocks >= kCosts.block.blocks_to_fill * processors ? kWidest : block[product.column];
  pick(product.column, {columns, kWidest, kWide, kNarrow}, limits.min_columns,
       2 * most_results(product) / rows);
  pick(product.inner, {kNarrow, kWide}, limits.terms, kWide);
}

Widths tile_for_warpgroups(const Group& group, int stage, const Widths& widths, bool is_chained,
                           DecisionLog& log) {
  const Product product = *as_product(group, stage);
  const MatrixInstruction::Tile& limits = product.wgmma->tile;
  Widths tile(widths.size(), 1);
  tile[product.inner] = limits.terms;
  std::int64_t results = 1;
  // The axis that two warpgroups would share out. A chained product keeps each row in one warp.
  int halved = -1;
  std::vector<int> axes = product.rows;
  axes.insert(axes.begin(), product.column);
  for (const int axis : axes) {
    const std::int64_t least = axis == product.column    ? limits.min_columns
                               : axis == product.rows[0] ? limits.min_rows
                                                         : 1;
    tile[axis] =
        std::clamp<std::int64_t>(power_of_two_above(widths[axis]), least, limits.max_columns);
    results = std::min(results * tile[axis], ir::kMaxExtent);
    if (tile[axis] > least && !(is_chained && axis == product.column)) halved = axis;
  }
  if (halved < 0) return tile;
  const bool is_open = group.constraints(stage).tile[halved] == 0;
  if (is_chained || results > most_results(product) || !is_open ||
      log.choose(stage, "warpgroups", {2, 1}) == 2)
    tile[halved] /= 2;
  return tile;
}

}  // namespace kiln::planner::gpu
