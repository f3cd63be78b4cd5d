#include "codegen/cuda/plan/block_order.h"

#include <algorithm>
#include <numeric>

#include "codegen/cuda/plan/kernel_plan.h"
#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

// As those of a causal mask do.
bool later_blocks_work_longer(const Kernel& kernel, int index) {
  const auto grows = [&](const Expr& count) {
    const auto at = [&](std::int64_t place) {
      return as_integer(ir::replacing(ir::Op::size, [](const Expr&) {
        return ir::integer(kUnbounded);
      })(substitute(count, index, ir::integer(place))));
    };
    return at(0) && at(kBandRows) > at(0);
  };
  return std::ranges::any_of(kernel.body, [&](const tile::Statement& statement) {
    const auto* loop = std::get_if<tile::Loop>(&statement);
    return loop != nullptr && grows(loop->count);
  });
}

Expr quotient(const Expr& a, const Expr& b) { return ir::build(ir::Op::div, i64, {a, b}); }
Expr remainder(const Expr& a, const Expr& b) { return ir::build(ir::Op::mod, i64, {a, b}); }

// Takes the blocks of each band column by column, instead of row by row. The last band may be
// lower.
void cross_in_bands(std::int64_t band, const Expr& rows, const Expr& columns, Expr& row,
                    Expr& column) {
  const Expr top = row / band * band;
  const Expr height = as_integer(rows).value_or(1) % band == 0
                          ? ir::integer(band)
                          : max(min(rows - top, ir::integer(band)), ir::integer(1));
  const Expr number = row % band * columns + column;
  row = top + remainder(number, height);
  column = quotient(number, height);
}

}  // namespace

BlockOrder choose_block_order(const KernelPlan& plan) {
  const std::vector<tile::Loop>& grid = plan.kernel->grid;
  for (std::size_t loop = grid.size(); loop-- > 0;) {
    if (later_blocks_work_longer(*plan.kernel, grid[loop].index)) return {.longest_first = loop};
  }
  const bool is_product = !plan.pipelines.empty() || !plan.tma_pipelines.empty();
  return {.is_banded = is_product && grid.size() >= 2 &&
                       ir::rough_range(grid.back().count).high > 2 * kBandRows};
}

std::vector<Expr> place_in_grid(const KernelPlan& plan, const Expr& block) {
  const BlockOrder& order = plan.launch.order;
  std::vector<Expr> counts;
  for (const tile::Loop& loop : plan.kernel->grid)
    counts.push_back(max(loop.count, ir::integer(1)));
  // A cluster takes the place of a block.
  const auto [clustered, blocks] = plan.cluster.value_or(Cluster());
  if (plan.cluster) counts[clustered] = max(counts[clustered] / blocks, ir::integer(1));
  Expr rest = block / blocks;

  // The loops are the digits of the block's number, fastest first.
  std::vector<std::size_t> loops(counts.size());
  std::iota(loops.rbegin(), loops.rend(), 0);
  std::vector<Expr> places(counts.size());
  if (order.longest_first) {
    std::erase(loops, *order.longest_first);
    const Expr& count = counts[*order.longest_first];
    Expr others = ir::integer(1);
    for (const std::size_t loop : loops) others = others * counts[loop];
    Expr place = remainder(rest, count);
    rest = quotient(rest, count);
    cross_in_bands(kBandHeads, others, count, rest, place);
    places[*order.longest_first] = count - 1 - place;
  }
  for (const std::size_t loop : loops) {
    places[loop] = loop == loops.back() ? rest : remainder(rest, counts[loop]);
    rest = quotient(rest, counts[loop]);
  }
  if (order.is_banded)
    cross_in_bands(kBandRows, counts.end()[-2], counts.back(), places.end()[-2], places.back());
  if (plan.cluster) places[clustered] = places[clustered] * blocks + block % blocks;
  return places;
}

}  // namespace kiln::cuda::codegen
