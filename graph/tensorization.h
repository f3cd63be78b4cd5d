// Running a contraction on a matrix instruction: which ones can, and the record of the choice.
#pragma once

#include <cstdint>
#include <span>

#include "graph/contraction.h"
#include "targets/matrix_instructions.h"

namespace kiln::graph {

using targets::MatrixInstruction;

/// The most terms of a float sum that a GPU thread with a large register tile adds up in one run.
/// It has no registers to spare for wider totals.
inline constexpr std::int64_t kLongRun = 16384;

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
  /// A schedule that asks for a warpgroup gives the tile of all its warps. Where they run `mma`
  /// instead, each takes a part: this many lie along the rows, and this many along the columns.
  int row_warps = 1;
  int column_warps = 1;

  [[nodiscard]] bool is_on(MatrixInstruction::Family family) const {
    return instruction->family == family;
  }
  /// The same on `mma`. A kernel with `wgmma` falls back to it if TMA cannot copy the operands.
  [[nodiscard]] Tensorization on_warps() const;
};

/// Whether the instruction has the product's types and packing, with the factors in this order.
bool can_run(const MatrixInstruction& instruction, const Product& product);

/// `factor` as an instruction takes it whose operand has elements of `type`.
Expr as_operand(const Factor& factor, DType type);

/// Whether a register tile, with a size for each free axis, is within the instruction's limits.
bool fits(const Tensorization& tensorization, std::span<const int> tile);

/// The best of a family that the machine has for the product, or null.
const MatrixInstruction* find_instruction(const targets::Machine& machine,
                                          MatrixInstruction::Family family, const Product& product);

}  // namespace kiln::graph
