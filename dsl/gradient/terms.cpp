#include "dsl/gradient/terms.h"

#include <algorithm>
#include <unordered_map>

#include "ir/memo.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

bool is_one(const Expr& expr) { return as_real(expr) == 1.0; }

// Both are negations or neither is: `combine` gets their magnitudes.
Expr with_sign_outside(const Expr& a, const Expr& b, Expr (*combine)(const Expr&, const Expr&)) {
  return a->op == Op::neg ? -combine(a[0], b) : -combine(a, b[0]);
}

// a / c + b / c is (a + b) / c. This is what makes the gradient of a softmax one product.
Expr sum_or_difference(Op op, const Expr& a, const Expr& b) {
  const bool shared = a->op == Op::div && b->op == Op::div && a[1] == b[1];
  return shared && is_float(a->type) ? apply(op, a[0], b[0]) / a[1] : apply(op, a, b);
}

// Whether `value` tests `condition` for itself, as a sum of masked terms does.
bool is_zero_unless(const Expr& condition, const Expr& value) {
  if (value->op == Op::where) return value[0] == condition && as_real(value[2]) == 0.0;
  return value->op == Op::add && condition->op == Op::logical_or &&
         is_zero_unless(condition[1], value[1]) && is_zero_unless(condition[0], value[0]);
}

}  // namespace

bool has(const Numbers& list, int number) { return std::ranges::find(list, number) != list.end(); }

Numbers joined(Numbers a, const Numbers& b) {
  for (const int number : b) {
    if (!has(a, number)) a.push_back(number);
  }
  return a;
}

Numbers without(Numbers list, const Numbers& unwanted) {
  std::erase_if(list, [&](int number) { return has(unwanted, number); });
  return list;
}

Expr constant(double value, DType type) {
  return is_float(type) ? ir::real(value, type)
                        : ir::integer(static_cast<std::int64_t>(value), type);
}

Expr apply(Op op, const Expr& a) { return ir::make(op, a->type, {a}); }

Expr apply(Op op, const Expr& a, const Expr& b) {
  return ir::make(op, is_comparison(op) ? boolean : a->type, {a, b});
}

Expr apply(ast::Function composite, const Expr& a) {
  return ir::make(Op::tuple, a->type, {a}, static_cast<int>(composite));
}

Expr cast(DType type, const Expr& a) { return a->type == type ? a : ir::make(Op::cast, type, {a}); }

Expr where(const Expr& condition, const Expr& a, const Expr& b) {
  if (condition->op == Op::constant) return condition->value != 0 ? a : b;
  return ir::make(Op::where, a->type, {condition, a, b});
}

Expr opposite(const Expr& condition) {
  if (condition->op == Op::logical_not) return condition[0];
  const bool orders = condition->op == Op::less || condition->op == Op::less_equal;
  if (!orders || is_float(condition[0]->type)) return apply(Op::logical_not, condition);
  return apply(condition->op == Op::less ? Op::less_equal : Op::less, condition[1], condition[0]);
}

Expr operator-(const Expr& a) { return a->op == Op::neg ? a[0] : apply(Op::neg, a); }

Expr operator+(const Expr& a, const Expr& b) {
  if (b->op == Op::neg) return a - b[0];
  if (a->op == Op::neg) return b - a[0];
  return a == b ? a * 2 : sum_or_difference(Op::add, a, b);
}

Expr operator-(const Expr& a, const Expr& b) {
  return b->op == Op::neg ? a + b[0] : sum_or_difference(Op::sub, a, b);
}

Expr operator*(const Expr& a, const Expr& b) {
  if (is_one(a) || is_one(b)) return is_one(a) ? b : a;
  if (a->op == Op::neg || b->op == Op::neg) return with_sign_outside(a, b, operator*);
  return apply(Op::mul, a, b);
}

Expr operator/(const Expr& a, const Expr& b) {
  if (is_one(b)) return a;
  if (is_float(a->type) && (a->op == Op::neg || b->op == Op::neg)) {
    return with_sign_outside(a, b, operator/);
  }
  return apply(Op::div, a, b);
}

Expr operator+(double a, const Expr& b) { return constant(a, b->type) + b; }
Expr operator-(double a, const Expr& b) { return constant(a, b->type) - b; }
Expr operator*(const Expr& a, double b) { return a * constant(b, a->type); }

Factors factors_of(const Expr& expr, const std::function<bool(const Expr&)>& is_fixed, int depth) {
  const Expr one = constant(1, expr->type);
  if (is_fixed(expr)) return {one, expr, one};
  const bool splits = expr->op == Op::neg || expr->op == Op::mul || expr->op == Op::div;
  if (!splits || depth > 6) return {expr, one, one};
  const Factors a = factors_of(expr[0], is_fixed, depth + 1);
  if (expr->op == Op::neg) return {a.varying, -a.scale, a.divisor};
  if (expr->op == Op::div) {
    return is_fixed(expr[1]) ? Factors{a.varying, a.scale, a.divisor * expr[1]}
                             : Factors{a.varying / expr[1], a.scale, a.divisor};
  }
  const Factors b = factors_of(expr[1], is_fixed, depth + 1);
  return {a.varying * b.varying, a.scale * b.scale, a.divisor * b.divisor};
}

Mask restricted(Mask mask, const Expr& condition) {
  for (const Expr& part : operands_of_chain(Op::logical_and, condition)) {
    if (part != ir::truth(true) && std::ranges::find(mask, part) == mask.end())
      mask.push_back(part);
  }
  return mask;
}

Expr all_of(const Mask& mask) {
  Expr all;
  for (const Expr& part : mask) all = all ? apply(Op::logical_and, all, part) : part;
  return all ? all : ir::truth(true);
}

Expr Masked::plain() const {
  Mask needed = mask;
  if (!mask.empty() && is_zero_unless(mask.back(), value)) needed.pop_back();
  return where(all_of(needed), value, constant(0, value->type));
}

Masked operator+(const Masked& a, const Masked& b) {
  if (!a || !b) return a ? a : b;
  const auto [rest_of_a, rest_of_b] = std::ranges::mismatch(a.mask, b.mask);
  const Mask common(a.mask.begin(), rest_of_a);
  const Masked left{{rest_of_a, a.mask.end()}, a.value};
  const Masked right{{rest_of_b, b.mask.end()}, b.value};
  if (left.mask.empty() || right.mask.empty()) return {common, left.plain() + right.plain()};

  const Expr first = all_of(left.mask);
  const Expr second = all_of(right.mask);
  if (first == opposite(second) || second == opposite(first)) {
    return {common, where(first, a.value, b.value)};
  }
  return {restricted(common, apply(Op::logical_or, first, second)), left.plain() + right.plain()};
}

Exprs position_of(const Numbers& indices) {
  Exprs position;
  for (const int number : indices) position.push_back(ir::index(number));
  return position;
}

std::optional<Numbers> plain_indices(const Exprs& position) {
  Numbers indices;
  for (const Expr& part : position) {
    if (part->op != Op::index || has(indices, number_of(part))) return std::nullopt;
    indices.push_back(number_of(part));
  }
  return indices;
}

Numbers indices_in(const Exprs& roots) {
  Numbers indices;
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == Op::index) indices.push_back(number_of(node));
  });
  return indices;
}

bool uses(const Expr& expr, const Numbers& indices) {
  const auto may_occur = [&](int number) { return ((expr->indices >> (number % 64)) & 1) != 0; };
  return std::ranges::any_of(indices, may_occur) && without(indices, indices_in({expr})) != indices;
}

bool is_uniform(const Expr& expr) { return expr->last_index < 0 && !contains(expr, Op::read); }

Exprs reads_in(const Exprs& roots) {
  Exprs reads;
  ir::for_each_node(roots, [&](const Expr& node) {
    if (node->op == Op::read) reads.push_back(node);
  });
  return reads;
}

Expr rewrite(const Expr& root, const Rule& rule) {
  std::unordered_map<Expr, Expr> done;
  ir::for_each_node(root, [&](const Expr& node) {
    Exprs operands;
    for (const Expr& operand : node->operands) operands.push_back(done.at(operand));
    const Expr rebuilt =
        operands == node->operands ? node : ir::make(node->op, node->type, operands, node->value);
    const Expr replacement = rule(rebuilt);
    done.emplace(node, replacement ? replacement : rebuilt);
  });
  return done.at(root);
}

Substitution substitution(const Numbers& indices, const Exprs& values) {
  Substitution result;
  for (std::size_t n = 0; n < indices.size(); ++n) result.emplace(indices[n], values[n]);
  return result;
}

Expr substitute(const Expr& expr, const Substitution& values) {
  return rewrite(expr, [&](const Expr& node) {
    const auto found = node->op == Op::index ? values.find(number_of(node)) : values.end();
    return found == values.end() ? Expr() : found->second;
  });
}

Exprs substitute(Exprs list, const Substitution& values) {
  for (Expr& expr : list) expr = substitute(expr, values);
  return list;
}

Masked substitute(const Masked& term, const Substitution& values) {
  return {substitute(term.mask, values), substitute(term.value, values)};
}

}  // namespace kiln::gradient
