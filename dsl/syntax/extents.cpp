#include "dsl/syntax/extents.h"

#include <algorithm>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "ir/piecewise.h"

namespace kiln::ast {
namespace {

// Takes extents to polynomials and back, under one numbering of their sizes.
class Algebra {
 public:
  explicit Algebra(const Place& place) : place_(place), elaborator_(place) {}

  ir::Polynomial polynomial(const NodePtr& extent) {
    return ir::Polynomial(elaborator_.lower(extent, i64));
  }

  // A negative extent is empty, so `N - 2` and `max(N - 2, 0)` have the same length.
  ir::Polynomial length(const NodePtr& extent) {
    return polynomial(make_call(Function::max, {extent, make_integer(0)}, place_));
  }

  [[nodiscard]] NodePtr extent(const ir::Polynomial& polynomial) const {
    const ir::Expr root = polynomial.to_expr();
    std::unordered_map<ir::Expr, NodePtr> known;
    ir::for_each_node(root, [&](const ir::Expr& node) {
      Nodes operands;
      for (const ir::Expr& operand : node->operands) operands.push_back(known.at(operand));
      known.emplace(node, rebuild(node, std::move(operands)));
    });
    return known.at(root);
  }

 private:
  [[nodiscard]] NodePtr rebuild(const ir::Expr& node, Nodes operands) const {
    if (const std::optional<Function> function = find_function(node->op)) {
      return make_call(*function, std::move(operands), place_);
    }
    if (node->op == ir::Op::constant) return make_integer(node->value);
    const ir::SizeInfo& size = elaborator_.program().sizes.at(node->value);
    return make_size(size.name, size.declared, place_);
  }

  Place place_;
  Elaborator elaborator_;
};

}  // namespace

NodePtr simplify_extent(const NodePtr& extent, const Place& place) {
  Algebra algebra(place);
  return algebra.extent(algebra.polynomial(extent));
}

NodePtr unclamp_extent(const NodePtr& extent, const Place& place) {
  Algebra algebra(place);
  const ir::Polynomial length = algebra.length(extent);
  for (const ir::Polynomial& piece : ir::pieces_of(length)) {
    NodePtr plain = algebra.extent(piece);
    const ir::Polynomial same = algebra.length(plain);
    if (same != length && ir::always_equal(same, length)) return plain;
  }
  return extent;
}

bool is_never_positive(const NodePtr& extent, const Place& place) {
  return (Algebra(place).polynomial(extent) * -1).never_negative();
}

bool same_shape(const Nodes& a, const Nodes& b, const Place& place) {
  Algebra algebra(place);
  const auto length = [&](const NodePtr& extent) { return algebra.length(extent); };
  return std::ranges::equal(a, b, ir::always_equal, length, length);
}

std::optional<NodePtr> divide_extent(const NodePtr& total, const NodePtr& part,
                                     const Place& place) {
  Algebra algebra(place);
  const ir::Polynomial dividend = algebra.polynomial(total);
  const std::optional<ir::Polynomial> quotient = dividend.divided_by(algebra.polynomial(part));
  if (!quotient) return std::nullopt;
  return algebra.extent(*quotient);
}

}  // namespace kiln::ast
