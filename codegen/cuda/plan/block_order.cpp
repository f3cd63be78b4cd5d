#include "codegen/cuda/plan/block_order.h"

#include <algorithm>
#include <numeric>

#include "codegen/cuda/plan/kernel_plan.h"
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

// Takes the blocks of each band column by column, instead of row by row. The last band may be
// lower.
void cross_in_bands(const Expr& rows, const Expr& columns, Expr& row, Expr& column) {
  const Expr top = row / kBandRows * kBandRows;
  const Expr height = as_integer(rows).value_or(1) % kBandRows == 0
                          ? ir::integer(kBandRows)
                          : max(min(rows - top, ir::integer(kBandRows)), ir::integer(1));
  const Expr number = row % kBandRows * columns + column;
  row = top + ir::build(ir::Op::mod, i64, {number, height});
  column = ir::build(ir::Op::div, i64, {number, height});
}

}  // namespace

BlockOrder choose_block_order(const KernelPlan& plan) {
  const std::vector<tile::Loop>& grid = plan.kernel->grid;
  for (std::size_t loop = grid.size(); loop-- > 0;) {
    if (later_blocks_work_longer(*plan.kernel, grid[loop].index)) return {.longest_first = loop};
  }
  const bool is_product = !plan.pipelines.empty() || !plan.tma_pipelines.empty();
  return {.is_banded = is_product && grid.size() >= 2 &&
                       as_integer(grid.back().count).value_or(kUnbounded) > 2 * kBandRows};
}

std::vector<Expr> place_in_grid(const Kernel& kernel, const BlockOrder& order, const Expr& block) {
  const std::vector<tile::Loop>& grid = kernel.grid;
  // The loops are the digits of the block's number, fastest first.
  std::vector<std::size_t> loops(grid.size());
  std::iota(loops.rbegin(), loops.rend(), 0);
  if (order.longest_first) {
    std::erase(loops, *order.longest_first);
    loops.push_back(*order.longest_first);
  }

  std::vector<Expr> places(grid.size());
  Expr rest = block;
  for (const std::size_t loop : loops) {
    const Expr count = max(grid[loop].count, ir::integer(1));
    const Expr place = loop == loops.back() ? rest : ir::build(ir::Op::mod, i64, {rest, count});
    places[loop] = loop == order.longest_first ? count - 1 - place : place;
    rest = ir::build(ir::Op::div, i64, {rest, count});
  }
  if (order.is_banded)
    cross_in_bands(grid.end()[-2].count, grid.back().count, places.end()[-2], places.back());
  return places;
}

}  // namespace kiln::cuda::codegen
