#include "jit/cuda/codegen/block_order.h"

#include <algorithm>

#include "schedules/algebra/build.h"

namespace kiln::cuda::codegen {
namespace {

// Blocks that run at once should form a square, whose operands fit the second-level cache.
constexpr std::int64_t kBandRows = 8;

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

}  // namespace

std::vector<Expr> place_in_grid(const Plan& plan, const Expr& block) {
  const std::vector<tile::Loop>& grid = plan.kernel.grid;
  // The number's digits, fastest first: each moves one loop by a step.
  struct Digit {
    std::size_t loop;
    Expr count;
    std::int64_t step = 1;
  };
  std::vector<Digit> digits;
  for (std::size_t loop = grid.size(); loop-- > 0;) digits.push_back({loop, grid[loop].count});

  const auto is_uneven = [&](const Digit& digit) {
    return later_blocks_work_longer(plan.kernel, grid[digit.loop].index);
  };
  // The longest blocks start first, so that the shortest fill the end.
  const auto uneven = std::ranges::find_if(digits, is_uneven);
  if (uneven != digits.end()) {
    uneven->step = -1;
    std::rotate(uneven, uneven + 1, digits.end());
  } else if (!plan.pipelines.empty() && digits.size() >= 2 &&
             as_integer(digits[0].count) > 2 * kBandRows &&
             as_integer(digits[1].count).value_or(1) % kBandRows == 0) {
    digits[1] = {digits[1].loop, digits[1].count / kBandRows, kBandRows};
    digits.insert(digits.begin(), {digits[1].loop, ir::integer(kBandRows)});
  }

  std::vector<Expr> places(grid.size(), ir::integer(0));
  Expr rest = block;
  for (const Digit& digit : digits) {
    const Expr count = max(digit.count, ir::integer(1));
    const Expr place = &digit == &digits.back() ? rest : ir::build(ir::Op::mod, i64, {rest, count});
    places[digit.loop] =
        places[digit.loop] + (digit.step < 0 ? count - 1 - place : place * digit.step);
    rest = ir::build(ir::Op::div, i64, {rest, count});
  }
  return places;
}

}  // namespace kiln::cuda::codegen
