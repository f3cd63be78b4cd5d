#include "dsl/syntax/extents.h"

#include <algorithm>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "ir/piecewise.h"
#include "ir/scalar.h"
#include "ir/size_proofs.h"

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

  // Null if the sizes that it has met have no facts. It must meet no others afterwards.
  const ir::SizeProver* prover() {
    if (!prover_ && !elaborator_.add_facts().empty())
      prover_.emplace(elaborator_.program().facts, elaborator_.program().sizes.size());
    return prover_ ? &*prover_ : nullptr;
  }

  // Without what the facts decide.
  ir::Polynomial decided(const ir::Polynomial& value) {
    const ir::SizeProver* facts = value.constant() ? nullptr : prover();
    return facts != nullptr ? ir::Polynomial(facts->decided(value.to_expr())) : value;
  }

  bool equal(const ir::Polynomial& a, const ir::Polynomial& b) {
    return ir::always_equal(a, b) ||
           (prover() != nullptr && prover()->equal(a.to_expr(), b.to_expr()));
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
    return elaborator_.size_node(node->value);
  }

  Place place_;
  Elaborator elaborator_;
  std::optional<ir::SizeProver> prover_;
};

// Most extents are numbers, or a little arithmetic on them, and need no algebra.
std::optional<std::int64_t> number_in(const Node& extent) {
  constexpr int kDeepest = 10;
  if (!extent.weak || !extent.size_arithmetic || extent.depth > kDeepest) return std::nullopt;
  if (extent.kind == Kind::literal) return extent.integer;
  const std::optional<ir::Op> op = info(extent.function).op;
  if (!op || extent.operands.size() != 2 || !is_integer_arithmetic(*op)) return std::nullopt;
  const std::optional<std::int64_t> a = number_in(*extent.operands[0]);
  const std::optional<std::int64_t> b = a ? number_in(*extent.operands[1]) : std::nullopt;
  if (!a || !b) return std::nullopt;
  return ir::integer_arithmetic(*op, i64, *a, *b);
}

bool is_size_without_facts(const Node& extent) {
  return extent.kind == Kind::size && current(extent.facts)->facts.empty();
}

}  // namespace

NodePtr simplify_extent(const NodePtr& extent, const Place& place) {
  if (extent->kind == Kind::literal || is_size_without_facts(*extent)) return extent;
  if (const std::optional<std::int64_t> number = number_in(*extent)) return make_integer(*number);
  Algebra algebra(place);
  return algebra.extent(algebra.decided(algebra.polynomial(extent)));
}

NodePtr unclamp_extent(const NodePtr& extent, const Place& place) {
  Algebra algebra(place);
  const ir::Polynomial length = algebra.length(extent);
  for (const ir::Polynomial& piece : ir::pieces_of(length)) {
    NodePtr plain = algebra.extent(piece);
    const ir::Polynomial same = algebra.length(plain);
    if (same != length && algebra.equal(same, length)) return plain;
  }
  return extent;
}

bool is_never_positive(const NodePtr& extent, const Place& place) {
  return (Algebra(place).polynomial(extent) * -1).never_negative();
}

bool same_shape(const Nodes& a, const Nodes& b, const Place& place) {
  return std::ranges::equal(a, b, [&](const NodePtr& x, const NodePtr& y) {
    if (x == y || (x->kind == Kind::size && y->kind == Kind::size && x->name == y->name))
      return true;
    if (const auto m = number_in(*x), n = number_in(*y); m && n)
      return m == n || (m <= 0 && n <= 0);
    Algebra algebra(place);
    const ir::Polynomial length = algebra.length(x);
    return algebra.equal(length, algebra.length(y));
  });
}

std::optional<NodePtr> divide_extent(const NodePtr& total, const NodePtr& part,
                                     const Place& place) {
  Algebra algebra(place);
  const ir::Polynomial dividend = algebra.polynomial(total);
  const ir::Polynomial divisor = algebra.polynomial(part);
  if (const auto quotient = dividend.divided_by(divisor)) return algebra.extent(*quotient);
  if (algebra.prover() == nullptr) return std::nullopt;
  const auto quotient = algebra.prover()->quotient(dividend.to_expr(), divisor.to_expr());
  if (!quotient) return std::nullopt;
  return algebra.extent(ir::Polynomial(*quotient));
}

}  // namespace kiln::ast
