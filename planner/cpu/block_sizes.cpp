#include "planner/cpu/block_sizes.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/affine.h"

namespace kiln::planner::cpu {

std::int64_t balanced(std::int64_t size, std::int64_t extent, std::int64_t unit) {
  return ir::round_up(ir::ceil_div(extent, ir::ceil_div(extent, std::max<std::int64_t>(size, 1))),
                      unit);
}

std::int64_t choose_block(int stage, std::string_view what, std::int64_t size, std::int64_t extent,
                          std::int64_t unit, DecisionLog& log) {
  std::vector<std::int64_t> options = {size};
  for (const double factor : {2.0, 0.5, 1.5, 0.75, 4.0, 0.25}) {
    options.push_back(
        balanced(std::llround(static_cast<double>(std::min(size, extent)) * factor), extent, unit));
  }
  return log.choose(stage, what, options);
}

}  // namespace kiln::planner::cpu
