// Which tensors a program needs, at which widths, in which loops and in what order.
#pragma once

#include <cstddef>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

inline constexpr std::size_t kMaxTensors = 100'000;

/// A tensor, with the type in which it is computed. A weak one that is read at both widths is two
/// instances in a row, first as an f32.
struct Instance {
  TensorPtr tensor;
  DType type;
  /// As in ir::TensorInfo.
  int loop = -1;
};

struct Arrangement {
  /// In the order of ir::Program::tensors.
  std::vector<Instance> instances;
  /// Complete but for their indices. They carry only what is needed.
  std::vector<ir::LoopInfo> loops;
};

/// It has all of `inputs`, and then any others that the outputs need.
Arrangement arrange(const std::vector<TensorPtr>& inputs, const std::vector<TensorPtr>& outputs,
                    const Place& place);

}  // namespace kiln::ast
