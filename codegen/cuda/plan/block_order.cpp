#include "codegen/cuda/plan/block_order.h"

#include <algorithm>

#include "ir/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

// Blocks that run at once should form a square, whose operands fit the second-level cache.
constexpr std::int64_t kGroupRows = 8;

// As those of a causal mask do.
bool later_blocks_work_longer(const Kernel& kernel, int index) {
  const auto grows = [&](const Expr& count) {
    const auto at = [&](std::int64_t place) {
      return as_integer(ir::replacing(ir::Op::size, [](const Expr&) {
        return ir::integer(kUnbounded);
      })(substitute(count, index, ir::integer(place))));
    };
    return at(0) && at(kGroupRows) > at(0);
  };
  return std::ranges::any_of(kernel.body, [&](const tile::Statement& statement) {
    const auto* loop = std::get_if<tile::Loop>(&statement);
    return loop != nullptr && grows(loop->count);
  });
}

// Takes the blocks of each band column by column, instead of row by row. The last band may be
// lower.
void group_rows(const Expr& rows, const Expr& columns, Expr& row, Expr& column) {
  if (as_integer(columns).value_or(kUnbounded) <= 2 * kGroupRows) return;
  const Expr top = row / kGroupRows * kGroupRows;
  const Expr height = as_integer(rows).value_or(1) % kGroupRows == 0
                          ? ir::integer(kGroupRows)
                          : max(min(rows - top, ir::integer(kGroupRows)), ir::integer(1));
  const Expr number = row % kGroupRows * columns + column;
  row = top + ir::build(ir::Op::mod, i64, {number, height});
  column = ir::build(ir::Op::div, i64, {number, height});
}

}  // namespace

std::vector<Expr> place_in_grid(const Plan& plan, const Expr& block) {
  const std::vector<tile::Loop>& grid = plan.kernel.grid;
  // The number's digits, fastest first: one for each loop.
  struct Digit {
    std::size_t loop;
    Expr count;
    bool is_reversed = false;
  };
  std::vector<Digit> digits;
  for (std::size_t loop = grid.size(); loop-- > 0;) digits.push_back({loop, grid[loop].count});

  const auto is_uneven = [&](const Digit& digit) {
    return later_blocks_work_longer(plan.kernel, grid[digit.loop].index);
  };
  // The longest blocks start first, so that the shortest fill the end.
  const auto uneven = std::ranges::find_if(digits, is_uneven);
  const bool is_even = uneven == digits.end();
  if (!is_even) {
    uneven->is_reversed = true;
    std::rotate(uneven, uneven + 1, digits.end());
  }

  std::vector<Expr> places(grid.size());
  Expr rest = block;
  for (const Digit& digit : digits) {
    const Expr count = max(digit.count, ir::integer(1));
    const Expr place = &digit == &digits.back() ? rest : ir::build(ir::Op::mod, i64, {rest, count});
    places[digit.loop] = digit.is_reversed ? count - 1 - place : place;
    rest = ir::build(ir::Op::div, i64, {rest, count});
  }
  const bool is_product = !plan.pipelines.empty() || !plan.tma_pipelines.empty();
  if (is_even && is_product && grid.size() >= 2)
    group_rows(grid.end()[-2].count, grid.back().count, places.end()[-2], places.back());
  return places;
}

}  // namespace kiln::cuda::codegen
