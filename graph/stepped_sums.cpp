#include "graph/stepped_sums.h"

#include "graph/contraction.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// On the addition that would merge two parts, which a sum in order never does.
constexpr std::int64_t kStepped = 2;

}  // namespace

void mark_if_stepped(Stage& stage) {
  Component& sum = stage.reduction.components[0];
  const std::optional<Product> product = product_in(sum.element);
  if (!product || stage.axis_count() != stage.rank() + 1) return;
  const auto& [left, right] = std::pair(product->left, product->right);
  const bool is_narrow = left.type == right.type && (left.type == f16 || left.type == bf16);
  const bool has_two_sides = (left.value->indices & ~right.value->indices) != 0 &&
                             (right.value->indices & ~left.value->indices) != 0;
  if (is_narrow && has_two_sides && uses(left.value, stage.rank()) &&
      uses(right.value, stage.rank()))
    sum.merge = ir::make(Op::add, sum.merge->type, sum.merge->operands, kStepped);
}

bool is_stepped(const Reduction& reduction) {
  if (reduction.components.size() != 1) return false;
  const Expr& merge = reduction.components[0].merge;
  return merge->op == Op::add && merge->value == kStepped;
}

}  // namespace kiln::graph
