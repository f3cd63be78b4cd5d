// Random inputs that a program is likely to accept.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::tuner {

/// From the one that exercises a program most to the one that it is likeliest to accept.
enum class Distribution : std::uint8_t {
  /// Floats from -1 to 1. An integer that picks a position spans the dimension it picks from. One
  /// that is compared with an index, as a length or a row's start is, rises over that extent.
  natural,
  /// Floats from 1/4 to 1, and integers from 1 to half their natural limit.
  positive,
  /// Positive floats, and integers of 0.
  zero,
};

/// Every input of the program, the same each time.
std::vector<Array> random_inputs(const ir::Program& program, std::span<const std::int64_t> sizes,
                                 Distribution distribution);

}  // namespace kiln::tuner
