#include "dsl/gradient/narrow.h"

#include "dsl/gradient/pairs.h"

namespace kiln::gradient {
namespace {

bool is_narrow(DType type) { return type == f16 || type == bf16; }

bool is_widened(DType type, const Expr& value) {
  return value->op == Op::cast && value[0]->type == type;
}

}  // namespace

Expr rounded(DType type, const Expr& gradient) {
  if (!is_narrow(type) || is_widened(type, gradient) || as_real(gradient) == 1.0) return gradient;
  if (gradient->op == Op::neg) return -rounded(type, gradient[0]);
  return cast(gradient->type, cast(type, gradient));
}

std::vector<DType> narrowest_types(const Graph& graph, const Numbers& outputs,
                                   const std::vector<Numbers>& readers) {
  std::vector<DType> types(readers.size(), f32);
  for (int number = static_cast<int>(readers.size()) - 1; number >= 0; --number) {
    std::optional<DType> common;
    for (const int reader : readers[number]) {
      if (graph.stages[reader].varies)
        common = common.value_or(types[reader]) == types[reader] ? types[reader] : f32;
    }
    const DType own = graph.stages[number].type;
    types[number] = is_narrow(own) ? own : has(outputs, number) ? f32 : common.value_or(f32);
  }
  return types;
}

std::optional<DType> type_of_factors(const Graph& graph, const Stage& product, DType narrowest) {
  const Expr term = graph.multiplication_in(product.value);
  const DType type = term[0]->op == Op::cast ? term[0][0]->type : f32;
  if (product.type != f32 || !is_narrow(type) || !is_widened(type, term[1])) return std::nullopt;
  // Attention whose weights are rounded is narrow throughout, whatever type its result is left in.
  return narrowest == type || reads_pairs(graph, term) ? std::optional(type) : std::nullopt;
}

Expr narrowed(DType type, const Expr& value) {
  return is_widened(type, value) ? value[0] : cast(type, value);
}

}  // namespace kiln::gradient
