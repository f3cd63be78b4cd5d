// The code of a tile::Sort: from keys to the words that a merge sort takes, and back.
#pragma once

#include "codegen/llvm/evaluator.h"

namespace kiln::cpu {

void emit_sort(const Frame& frame, Evaluator& evaluate, const tile::Sort& sort);

}  // namespace kiln::cpu
