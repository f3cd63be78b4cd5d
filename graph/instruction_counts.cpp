#include "graph/instruction_counts.h"

#include "graph/contraction.h"
#include "ir/algebra/build.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

// Where an operation takes other than the instructions of its row in ir/ops.def.
constexpr double kIntegerDivision = 20;
constexpr double kRemainderByConstant = 6;
// A `where` on indices alone is mostly gone from a block's interior.
constexpr double kSelectByIndex = 0.25;
// A math function in f64 takes this many times those in f32.
constexpr double kMathInF64 = 3;

bool is_index_arithmetic(const Expr& expr) {
  return !is_float(expr->type) && !is_wide_unsigned(expr->type) && is_data_free(expr);
}

}  // namespace

double instructions(const Expr& node) {
  if (node->operands.empty() || is_index_arithmetic(node) || compensation_in(node)) return 0;
  const bool is_integer = !is_float(node->type);
  if (node->op == Op::where && is_data_free(node[0])) return kSelectByIndex;
  if (node->op == Op::div && is_integer && node[1]->op != Op::constant) return kIntegerDivision;
  if (node->op == Op::mod && is_integer && node[1]->op == Op::constant) return kRemainderByConstant;
  const ir::OpTraits& row = traits(node->op);
  return row.instructions *
         (row.op_class == ir::OpClass::math && node->type == f64 ? kMathInF64 : 1);
}

double total_instructions(std::span<const Expr> roots) {
  double total = 0;
  ir::for_each_node(roots, [&](const Expr& node) { total += instructions(node); });
  return total;
}

int count_nodes(std::span<const Expr> roots) {
  int count = 0;
  ir::for_each_node(roots, [&](const Expr& node) { count += is_index_arithmetic(node) ? 0 : 1; });
  return count;
}

}  // namespace kiln::graph
