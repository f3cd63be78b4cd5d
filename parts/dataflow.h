// What cutting needs to know of a program's tensors: who reads whom, and how each is made.
#pragma once

#include <vector>

#include "ir/loops.h"
#include "parts/partition.h"

namespace kiln::parts {

/// What one definition is, by itself.
struct Definition {
  /// The distinct tensors that it reads, in the order of its text, with a scatter's base first.
  /// A `carried` tensor reads its initial value, and a `last` one its `next` and its loop's
  /// `until`.
  std::vector<int> sources;
  /// Its reductions and scans.
  std::vector<ir::Expr> reductions;
  /// Whether one of them reads an element again for several results, as matrix products do.
  bool is_product = false;
  /// About proportional to the time that compiling it takes.
  int weight = 0;
};

Definition definition_of(const ir::Program& program, int tensor);

/// The expressions of a tensor's definition: a scatter's position, and then the value.
std::vector<ir::Expr> expressions_of(const ir::TensorInfo& tensor);

struct Node : Definition {
  /// It is a constant input, or is known once those are bound.
  bool is_constant = false;
  /// It is so cheap that each step which reads it computes it again: a view, a mask, or a little
  /// arithmetic on constants. The planner must see these to fold them into loops and packing.
  /// What nothing needs counts as copied too, and so is in no step.
  bool is_copied = false;
  double bytes = 0;
  /// The number of producers on the longest way to it.
  int depth = 0;
  /// It grows wherever a loop starts or ends. No step has tensors of two regions.
  int region = 0;

  /// For a tensor that is not copied: the inputs and computed tensors that it reads, itself or
  /// through copied ones, and the other way round. Both are in order.
  std::vector<int> producers = {};
  std::vector<int> consumers = {};
};

struct Dataflow {
  Dataflow(const ir::Program& program, const CutOptions& options);

  [[nodiscard]] int size() const { return static_cast<int>(nodes.size()); }
  /// Whether exactly one step computes it.
  [[nodiscard]] bool is_owned(int tensor) const {
    return has_definition(program.tensors[tensor]) && !nodes[tensor].is_copied;
  }
  /// Whether it reads `source` only at its own indices, and so could run in that one's registers.
  [[nodiscard]] bool is_epilogue(int tensor, int source) const;

  const ir::Program& program;
  /// One for each tensor.
  std::vector<Node> nodes;
};

}  // namespace kiln::parts
