// Random programs over the whole language, each with sizes and inputs for which it is valid.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <string>
#include <vector>

namespace kiln::testing {

struct RandomProgram {
  /// Every size is declared with its value, so the text alone reproduces the shapes.
  std::string text;
  /// Those values, in the order of Program::size_names(). They are small and awkward, 0 included.
  std::vector<std::int64_t> sizes;
  /// In the order of Program::inputs(). Mostly small integers, so that most results are exact.
  /// Loaded positions are in range, and a plain scatter hits no position twice.
  std::vector<Array> inputs;
};

/// A seed gives the same result on every machine.
RandomProgram random_program(std::uint64_t seed);
/// The same with one or two `iterate`s, which may have others in their bodies.
RandomProgram random_loops(std::uint64_t seed);

}  // namespace kiln::testing
