#include "ir/memo.h"

#include "ir/post_order.h"

namespace kiln::ir {

std::vector<Expr> operands_of_chain(Op op, const Expr& chain) {
  if (chain->op != op) return {chain};
  std::vector<Expr> found;
  post_order<Expr>(
      {&chain, 1},
      [&](const Expr& node) {
        return node->op == op ? std::span(node->operands) : std::span<const Expr>();
      },
      [&](const Expr& node) {
        if (node->op != op) found.push_back(node);
      });
  return found;
}

}  // namespace kiln::ir
