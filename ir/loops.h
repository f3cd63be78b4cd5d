// Where a program's loops lie among its tensors.
#pragma once

#include "ir/program.h"

namespace kiln::ir {

/// The first of its `carried` tensors.
inline int first_tensor(const LoopInfo& loop) { return loop.carried.front().current; }

/// One past its body, which is the first of its `last` tensors.
inline int end_of_body(const LoopInfo& loop) { return loop.carried.front().last; }

/// Whether a tensor has a new value in each step of the loop, or of one inside it.
inline bool is_in_body(const LoopInfo& loop, std::int64_t tensor) {
  return first_tensor(loop) <= tensor && tensor < end_of_body(loop);
}

/// Whether it is a map or a scatter, and so has a value.
inline bool has_definition(const TensorInfo& tensor) {
  return tensor.kind != TensorKind::input && tensor.kind != TensorKind::carried &&
         tensor.kind != TensorKind::last;
}

/// Whether one of its sizes is the counter of a loop.
inline bool uses_counter(const Expr& expr, const Program& program) {
  bool found = false;
  for_each_node(expr, [&](const Expr& node) {
    found |= node->op == Op::size && program.sizes[node->value].is_counter;
  });
  return found;
}

}  // namespace kiln::ir
