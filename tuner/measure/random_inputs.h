// Random inputs that a program is likely to accept.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <map>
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

/// Some of a program's inputs, by number.
using Examples = std::map<int, Buffer>;

/// The first inputs, in order.
Examples examples_of(std::span<const Buffer> inputs);

/// Every input of the program, the same each time. Those that it holds, or that have examples, are
/// copies. A large program would overflow on floats of that range, so there the factors of a sum
/// shrink with its length, as a network's first weights do, and what is under a root is positive.
std::vector<Array> random_inputs(const ir::Program& program, std::span<const std::int64_t> sizes,
                                 Distribution distribution, const Examples& examples = {});

}  // namespace kiln::tuner
