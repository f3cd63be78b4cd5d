// Operation counts, the numerator of arithmetic intensity. docs/explain.md states these rules for
// users.
#pragma once

#include <kiln/dtype.h>

#include <map>

#include "graph/graph.h"

namespace kiln::analysis {

using ir::Expr;

/// Of one node, not counting its operands.
int operations_of(const Expr& node);

/// Whether the node's operands only find an element or check its position, and so do not count.
bool is_access(const Expr& node);

/// Operations, told apart as far as ceilings and advice need.
struct Operations {
  double total = 0;
  std::map<DType, double> by_type;
  /// The multiplications and additions of sums of products, by the type of their factors in memory.
  std::map<DType, double> in_products;
  double in_functions = 0;
  /// Square roots and remainders too.
  double divisions = 0;

  void add(const Expr& node, double times);
  /// Takes in `terms` elements. The elements' own operations are not included.
  void add(const graph::Reduction& reduction, double terms);
  void add(const Operations& other);
};

}  // namespace kiln::analysis
