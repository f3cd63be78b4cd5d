// Many f32 quotients at once, with IEEE 754's bits.
//
// The compiler's own division has a branch for each quotient, which keeps it from overlapping with
// the next, and takes the reciprocal of a common divisor again each time. Here a quotient is a
// product with the reciprocal, corrected by two multiply-adds. That rounds rightly unless something
// on the way overflows or is tiny. One branch divides a whole batch again if any of it may have.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "codegen/cuda/emit/code.h"

namespace kiln::cuda::codegen {

/// Each is a name or a literal.
struct Quotient {
  std::string dividend;
  std::string divisor;
  bool is_by_constant = false;
};

/// Gives the names of the results.
std::vector<std::string> emit_quotients(Code& code, std::span<const Quotient> quotients);

}  // namespace kiln::cuda::codegen
