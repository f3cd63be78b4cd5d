// Block sizes that cut an axis evenly.
#pragma once

#include "planner/decisions.h"

namespace kiln::planner::cpu {

/// Offers the tuner the block sizes round `size`, all multiples of `unit`.
std::int64_t choose_block(int stage, std::string_view what, std::int64_t size, std::int64_t extent,
                          std::int64_t unit, DecisionLog& log);

/// The block size near `size` that cuts `extent` most evenly, as a multiple of `unit`.
std::int64_t balanced(std::int64_t size, std::int64_t extent, std::int64_t unit);

}  // namespace kiln::planner::cpu
