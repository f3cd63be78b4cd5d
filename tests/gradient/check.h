// Checking gradients against finite differences, and the programs against each other.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tests/programs/compiling.h"

namespace kiln::testing {

using Arrays = std::vector<Array>;
/// A size that is not here has its declared value.
using SizeValues = std::map<std::string, std::int64_t>;

std::vector<std::int64_t> values_of(const ir::Program& program, const SizeValues& sizes);

/// Floats between -2 and 2 with no ties, and integers from 0 to 2.
Arrays some_inputs(const Program& program, const SizeValues& sizes = {}, std::uint64_t seed = 0);

Arrays interpret(const Program& program, const std::vector<Buffer>& inputs,
                 const SizeValues& sizes = {});

/// The inputs of `pair.backward`, from the arguments of `pair.forward` and the seeds.
std::vector<Buffer> backward_inputs(const ForwardBackward& pair, const std::vector<Buffer>& inputs,
                                    const Arrays& results, const std::vector<Buffer>& seeds);

struct Verdict {
  /// The directions that were compared, in which the program is smooth and its slope is not 0.
  int slopes = 0;
  /// Empty if all is well.
  std::string mismatch;
};

/// Compares grad() with central differences, in the interpreter. Checks that the other two
/// functions agree with it, and that all that they give parses back. Floats must be f64.
Verdict check_gradients(const Program& program, const Arrays& inputs, const SizeValues& sizes = {});

/// Empty if that finds some slopes, and no fault, for some_inputs().
std::string gradient_fault(const Program& program, const SizeValues& sizes = {});

}  // namespace kiln::testing
