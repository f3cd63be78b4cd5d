// The constant inputs whose values a program holds. They follow the inputs that its caller gives.
#pragma once

#include <kiln/buffer.h>

#include <span>
#include <vector>

#include "ir/program.h"

namespace kiln::ir {

/// The number of inputs that hold no values, constant ones included.
inline int given_input_count(const Program& program) {
  int count = program.input_count;
  while (count > 0 && program.tensors[count - 1].values) --count;
  return count;
}

inline bool holds_values(const Program& program) {
  return program.input_count > 0 && program.tensors[program.input_count - 1].values;
}

/// `given`, which is the caller's inputs or only the constant ones, and then a view on the host of
/// each tensor that the program holds.
inline std::vector<Buffer> with_held_values(const Program& program, std::span<const Buffer> given) {
  std::vector<Buffer> all(given.begin(), given.end());
  for (int input = given_input_count(program); input < program.input_count; ++input)
    all.push_back(*program.tensors[input].values);
  return all;
}

}  // namespace kiln::ir
