// Running a contraction on a matrix instruction: which ones can, and the record of the choice.
#pragma once

#include "graph/contraction.h"
#include "targets/matrix_instructions.h"

namespace kiln::graph {

using targets::MatrixInstruction;

/// How a contraction's register tile maps onto a matrix instruction. The planner decides it, and
/// the tile IR carries it to the back end.
struct Tensorization {
  const MatrixInstruction* instruction = nullptr;
  /// The axes that become the instruction's m, n and k.
  int row = -1;
  int column = -1;
  int inner = -1;
  /// The instruction's left operand is the term's second factor.
  bool is_swapped = false;
  /// On a GPU, how many warps the tile is for.
  int warps = 1;
};

/// Whether the instruction has the product's types and packing, with the factors in this order.
bool can_run(const MatrixInstruction& instruction, const Product& product);

/// The best of a family that the machine has for the product, or null.
const MatrixInstruction* find_instruction(const targets::Machine& machine,
                                          MatrixInstruction::Family family, const Product& product);

}  // namespace kiln::graph
