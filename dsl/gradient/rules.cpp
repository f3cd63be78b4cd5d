// At kinks and ties these follow PyTorch. docs/gradients.md lists the choices.

#include "dsl/gradient/rules.h"

#include "dsl/gradient/narrow.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "support/fail.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

using ast::Function;
using std::numbers::inv_sqrtpi;
using std::numbers::ln2;
using std::numbers::sqrt2;

// One operation: y = f(x...), whose gradient is g.
struct Step {
  const Exprs& x;
  Expr y;
  Expr g;

  [[nodiscard]] Expr number(double value) const { return constant(value, g->type); }
  [[nodiscard]] Expr only_if(const Expr& condition, const Expr& value) const {
    return where(condition, value, number(0));
  }
  [[nodiscard]] Expr unless(const Expr& condition, const Expr& value) const {
    return where(condition, number(0), value);
  }
};

Expr less(const Expr& a, const Expr& b) { return apply(Op::less, a, b); }
Expr at_most(const Expr& a, const Expr& b) { return apply(Op::less_equal, a, b); }
Expr equal(const Expr& a, const Expr& b) { return apply(Op::equal, a, b); }
Expr both(const Expr& a, const Expr& b) { return apply(Op::logical_and, a, b); }

// Of x sigmoid(u), where `slope` is du/dx. The factor that vanishes comes first, so that a huge x
// gives 0 there and not inf times 0.
Expr gated(const Expr& x, const Expr& u, const Expr& slope) {
  const Expr gate = apply(Function::sigmoid, u);
  return gate + gate * (1 - gate) * x * slope;
}

// The condition under which a node's value depends on an operand. One that is not chosen gets no
// gradient at all, rather than one of 0 that might meet an infinite derivative.
Expr is_chosen(const Expr& node, std::size_t operand) {
  const Expr& x = node[0];
  if (node->op == Op::where) return operand == 1 ? x : opposite(x);
  if (node->op == Op::min) return opposite(less(node[1 - operand], node[operand]));
  if (node->op == Op::max) return opposite(less(node[operand], node[1 - operand]));
  if (node->op != Op::tuple || static_cast<Function>(node->value) != Function::clamp) {
    return ir::truth(true);
  }
  const Expr& low = node[1];
  const Expr& high = node[2];
  if (operand == 0) return both(at_most(low, x), at_most(x, high));
  if (operand == 1) return both(less(x, low), less(low, high));
  return apply(Op::logical_or, less(high, x), less(high, low));
}

Expr of_composite(Function function, const Step& s) {
  constexpr double kLinear = 2 * sqrt2 * inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;
  const Expr& x = s.x[0];
  switch (function) {
    case Function::clamp: return s.g;
    case Function::relu: return s.unless(at_most(s.y, s.number(0)), s.g);
    case Function::rsqrt: return s.g * (s.y * s.y * s.y * -0.5);
    case Function::sigmoid: return s.g * (s.y * (1 - s.y));
    case Function::silu: return s.g * gated(x, x, s.number(1));
    case Function::gelu: {
      const Expr below = (1 + apply(Op::erf, x * (sqrt2 / 2))) * 0.5;
      return s.g * (below + x * (apply(Op::exp, x * x * -0.5) * (inv_sqrtpi / sqrt2)));
    }
    case Function::gelu_tanh:
      return s.g * gated(x, x * (kLinear + x * x * kCubic), kLinear + x * x * (3 * kCubic));
    default: internal_error("a composite function has no derivative");
  }
}

Expr of_power(const Step& s, std::size_t operand) {
  const Expr& base = s.x[0];
  const Expr& exponent = s.x[1];
  const Expr zero = s.number(0);
  if (operand == 1) {
    return s.unless(both(equal(base, zero), at_most(zero, exponent)),
                    s.g * (s.y * apply(Op::log, base)));
  }
  if (const std::optional<double> n = as_real(exponent)) {
    return *n == 0 ? zero : s.g * (apply(Op::pow, base, s.number(*n - 1)) * *n);
  }
  return s.unless(equal(exponent, zero),
                  s.g * (exponent * apply(Op::pow, base, exponent - s.number(1))));
}

// Of atan2(y, x): x / (x^2 + y^2) for y, and -y / (x^2 + y^2) for x. The squares are those of the
// operands over the larger one, so their sum is between 1 and 2 whatever the scale.
Expr of_angle(const Step& s, std::size_t operand) {
  const Expr scale = apply(Op::max, apply(Op::abs, s.x[0]), apply(Op::abs, s.x[1]));
  const Expr y = s.x[0] / scale;
  const Expr x = s.x[1] / scale;
  const Expr infinity = s.number(std::numeric_limits<double>::infinity());
  return s.unless(apply(Op::logical_or, equal(scale, s.number(0)), equal(scale, infinity)),
                  s.g / (x * x + y * y) * (operand == 0 ? x : -y) / scale);
}

// The derivative of lgamma. A negative argument is reflected, and then moved up to where the
// asymptotic series converges.
Expr digamma(const Step& s) {
  // Bernoulli's number 2n over 2n.
  constexpr std::array kSeries = {1.0 / 12,  -1.0 / 120,     1.0 / 252, -1.0 / 240,
                                  1.0 / 132, -691.0 / 32760, 1.0 / 12,  -3617.0 / 8160};
  const Expr& x = s.x[0];
  const int steps = x->type == f64 ? 8 : 4;
  const Expr is_reflected = less(x, s.number(0));
  const Expr z = where(is_reflected, 1 - x, x);
  const Expr inverse = s.number(1) / (steps + z);
  Expr series = s.number(kSeries[steps - 1]);
  for (int n = steps - 1; n-- > 0;) series = kSeries[n] + series * (inverse * inverse);
  Expr lower = inverse * (0.5 + series * inverse);
  for (int n = steps; n-- > 0;) lower = lower + s.number(1) / (n == 0 ? z : n + z);
  const Expr angle = (x - apply(Op::round, x)) * std::numbers::pi;
  return apply(Op::log, steps + z) - lower -
         s.only_if(is_reflected, s.number(std::numbers::pi) / apply(Op::tan, angle));
}

// The gradient of one operand, where it is chosen: `g` times the partial derivative. `x` is that
// operand, `other` the other one of two, `y` the node's value and `g` its gradient.
Expr derivative(const Expr& node, const Step& s, std::size_t operand) {
  const Expr& x = s.x[operand];
  const Expr& other = operand == 0 ? s.x.back() : s.x.front();
  const auto& [operands, y, g] = s;
  switch (node->op) {
    case Op::tuple: return of_composite(static_cast<Function>(node->value), s);
    case Op::cast: return cast(arithmetic_type(x->type), g);
    case Op::neg: return -g;
    case Op::abs: return where(less(x, s.number(0)), -g, s.only_if(less(s.number(0), x), g));
    case Op::where:
    case Op::add: return g;
    case Op::sub: return operand == 0 ? g : -g;
    case Op::mul: return g * other;
    case Op::fma: return operand == 2 ? g : g * operands[1 - operand];
    case Op::div: return operand == 0 ? g / other : -(g * y) / x;
    case Op::mod: return operand == 0 ? g : -g * apply(Op::round, (other - y) / x);
    case Op::min:
    case Op::max: return where(equal(x, other), g * 0.5, g);
    case Op::sqrt: return g / (y * 2);
    case Op::exp: return g * y;
    case Op::exp2: return g * y * ln2;
    case Op::expm1: return g * (1 + y);
    case Op::log: return g / x;
    case Op::log2: return g / (x * ln2);
    case Op::log1p: return g / (1 + x);
    case Op::pow: return of_power(s, operand);
    case Op::sin: return g * apply(Op::cos, x);
    case Op::cos: return -g * apply(Op::sin, x);
    case Op::tanh: return g * (1 - y * y);
    case Op::erf: return g * (apply(Op::exp, -(x * x)) * (2 * inv_sqrtpi));
    case Op::atan2: return of_angle(s, operand);
    case Op::tan: return g * (1 + y * y);
    case Op::asin: return g / apply(Op::sqrt, (1 - x) * (1 + x));
    case Op::acos: return -g / apply(Op::sqrt, (1 - x) * (1 + x));
    case Op::atan: return g / (1 + x * x);
    case Op::sinh: return g * apply(Op::cosh, x);
    case Op::cosh: return g * apply(Op::sinh, x);
    case Op::asinh: return g / apply(Op::hypot, x, s.number(1));
    case Op::acosh: return g / (apply(Op::sqrt, -1 + x) * apply(Op::sqrt, 1 + x));
    case Op::atanh: return g / ((1 - x) * (1 + x));
    case Op::hypot: return s.unless(equal(y, s.number(0)), g * (x / y));
    case Op::cbrt: return g / (y * y * 3);
    case Op::log10: return g / (x * std::numbers::ln10);
    case Op::erfc: return g * (apply(Op::exp, -(x * x)) * (-2 * inv_sqrtpi));
    case Op::lgamma: return g * digamma(s);
    case Op::copysign:
      return operand == 1 ? s.number(0) : g * (apply(Function::sign, x) * apply(Function::sign, y));
    default: internal_error(fmt::format("{} has no derivative", name_of(node->op)));
  }
}

}  // namespace

std::vector<std::pair<Expr, Masked>> pull_back(const Graph& graph, const Expr& root,
                                               const Expr& result, const Masked& seed) {
  Exprs order;
  std::unordered_set<Expr> varying;
  ir::for_each_node(root, [&](const Expr& node) {
    const auto is_varying = [&](const Expr& operand) { return varying.contains(operand); };
    const bool varies = node->op == Op::read ? graph.stages[number_of(node)].varies
                                             : is_differentiable(node) &&
                                                   std::ranges::any_of(node->operands, is_varying);
    if (!varies) return;
    varying.insert(node);
    order.push_back(node);
  });

  std::vector<std::pair<Expr, Masked>> leaves;
  std::unordered_map<Expr, Masked> gradients = {{root, seed}};
  for (const Expr& node : std::views::reverse(order)) {
    const Masked own = gradients[node];
    if (!own) continue;
    if (node->op == Op::read) {
      leaves.emplace_back(node, own);
      continue;
    }
    const Step step{node->operands, node == root ? result : node,
                    node == root ? own.value : rounded(node->type, own.value)};
    for (std::size_t n = 0; n < node->operands.size(); ++n) {
      if (!varying.contains(node[n])) continue;
      const Masked share{restricted(own.mask, is_chosen(node, n)), derivative(node, step, n)};
      gradients[node[n]] = gradients[node[n]] + share;
    }
  }
  std::ranges::reverse(leaves);
  return leaves;
}

}  // namespace kiln::gradient
