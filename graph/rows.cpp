#include "graph/rows.h"

#include "ir/algebra/build.h"

namespace kiln::graph {

bool is_row(std::span<const ir::Expr> terms, int index, int column) {
  bool is_apart = true;
  ir::for_each_node(terms, [&](const ir::Expr& node) {
    if (node->op == ir::Op::read || node->op == ir::Op::load)
      is_apart &= !(uses(node, index) && uses(node, column));
  });
  return is_apart;
}

}  // namespace kiln::graph
