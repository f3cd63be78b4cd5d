#include "graph/powers.h"

#include <functional>
#include <limits>

#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// Nothing unless a few correctly rounded steps give the power and its special values.
Expr short_form(const Expr& power) {
  const Expr& x = power[0];
  const double y = as_real(power[1]).value_or(0);
  const auto constant = [&](double value) { return ir::real(value, x->type); };
  const auto apply = [&](Op op, const auto&... operands) {
    return ir::build(op, x->type, {operands...});
  };
  const auto square = [](const Expr& a) { return a * a; };
  const auto inverse = [&](const Expr& a) { return apply(Op::div, constant(1), a); };
  const auto root = [&] {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    // Adding 0 takes the sign off a zero.
    return where(equal(x, constant(-kInfinity)), constant(kInfinity),
                 apply(Op::sqrt, x + constant(0)));
  };
  if (y == 1) return x;
  if (y == 2) return square(x);
  if (y == 3) return square(x) * x;
  if (y == 4) return square(square(x));
  if (y == -1) return inverse(x);
  if (y == -2) return square(inverse(x));
  if (y == 0.5) return root();
  if (y == -0.5) return inverse(root());
  if (y == 1.5) return apply(Op::abs, x) * root();
  if (y == -1.5) return apply(Op::div, inverse(apply(Op::abs, x)), root());
  return {};
}

}  // namespace

void expand_powers(Stage& stage) {
  auto expand = ir::replacing(Op::pow, short_form);
  stage.rewrite(std::ref(expand));
}

}  // namespace kiln::graph
