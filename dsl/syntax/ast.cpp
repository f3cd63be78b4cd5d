#include "dsl/syntax/ast.h"

#include "ir/post_order.h"
#include "support/fail.h"

namespace kiln::ast {
namespace {

template <typename Pointer>
const Pointer& alive(const Pointer& pointer, std::string_view what) {
  if (!pointer) fail(ErrorCode::program, "{} is used after it was moved from", what);
  return pointer;
}

}  // namespace

void for_each_node(std::span<const NodePtr> roots,
                   const std::function<void(const NodePtr&)>& visit) {
  post_order(roots, [](const NodePtr& node) -> const Nodes& { return node->operands; }, visit);
}

Nodes expressions_of(const Tensor& tensor) {
  Nodes roots = tensor.position;
  if (tensor.value) roots.push_back(tensor.value);
  return roots;
}

const NodePtr& Handles::of(const Expr& expr) { return alive(expr.node_, "an Expr, Size or Index"); }

const TensorPtr& Handles::of(const kiln::Tensor& tensor) {
  return alive(tensor.tensor_, "a Tensor");
}

const std::shared_ptr<const Program>& Handles::of(const kiln::Program& program) {
  return alive(program.program_, "a Program");
}

Nodes Handles::of(const std::vector<Expr>& list) {
  Nodes nodes;
  for (const Expr& expr : list) nodes.push_back(of(expr));
  return nodes;
}

std::vector<Expr> Handles::wrap(const Nodes& nodes) {
  std::vector<Expr> list;
  for (const NodePtr& node : nodes) list.push_back(wrap(node));
  return list;
}

}  // namespace kiln::ast
