#include "graph/tensorization.h"

namespace kiln::graph {

bool can_run(const MatrixInstruction& instruction, const Product& product) {
  const auto takes = [](DType operand, const Factor& factor) {
    return operand == factor.type || operand == factor.value->type;
  };
  return instruction.packing == product.packing && instruction.accumulator == product.type &&
         takes(instruction.left, product.left) && takes(instruction.right, product.right);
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
