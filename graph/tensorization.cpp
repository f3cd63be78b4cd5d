#include "graph/tensorization.h"

#include <bit>

namespace kiln::graph {

Tensorization Tensorization::on_warps() const {
  Tensorization other = *this;
  other.instruction = counterpart(*instruction, MatrixInstruction::Family::mma);
  return other;
}

bool can_run(const MatrixInstruction& instruction, const Product& product) {
  const auto takes = [](DType operand, const Factor& factor) {
    return operand == factor.type || operand == factor.value->type;
  };
  return instruction.packing == product.packing && instruction.accumulator == product.type &&
         takes(instruction.left, product.left) && takes(instruction.right, product.right);
}

Expr as_operand(const Factor& factor, DType type) {
  return factor.value->type == type ? factor.value : narrowed(factor.value);
}

bool fits(const Tensorization& tensorization, std::span<const int> tile) {
  const MatrixInstruction::Tile& limits = tensorization.instruction->tile;
  const auto suits = [&](int size, int least, int most) {
    return least <= size && (most == 0 || size <= most) &&
           (!limits.powers_of_two || std::has_single_bit(static_cast<unsigned>(size)));
  };
  const int row_parts = limits.warps == 1 ? tensorization.row_warps : 1;
  const int column_parts = limits.warps == 1 ? tensorization.column_warps : 1;
  double results = 1;
  for (const int size : tile) results *= size;
  return suits(tile[tensorization.row] / row_parts, limits.min_rows, limits.max_rows) &&
         suits(tile[tensorization.column] / column_parts, limits.min_columns, limits.max_columns) &&
         results <= limits.max_results * row_parts * column_parts;
}

const MatrixInstruction* find_instruction(const targets::Machine& machine,
                                          MatrixInstruction::Family family,
                                          const Product& product) {
  for (const MatrixInstruction& instruction : targets::matrix_instructions()) {
    if (instruction.family == family && can_run(instruction, product) &&
        is_available(instruction, machine))
      return &instruction;
  }
  return nullptr;
}

}  // namespace kiln::graph
