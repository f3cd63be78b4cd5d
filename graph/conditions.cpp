#include "graph/conditions.h"

#include <algorithm>
#include <cmath>

#include "ir/algebra/build.h"
#include "ir/scalar.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

// How many tensors are looked through for one condition, and for one constant.
constexpr int kMostDefinitions = 48;
constexpr int kMostViews = 8;
// Every type holds the integers from 0 to this.
constexpr double kCommonIntegers = 127;

std::optional<double> converted(DType type, double value) {
  if (type == boolean) return value != 0 ? 1 : 0;
  if (is_float(type)) return ir::round_to(type, value);
  const bool is_common = value >= 0 && value <= kCommonIntegers && value == std::floor(value);
  return is_common ? std::optional(value) : std::nullopt;
}

std::optional<double> constant_behind(const Graph& graph, const Expr& expr, int views) {
  if (expr->op == Op::read) {
    const Expr definition = views < kMostViews ? definition_of(graph, expr) : Expr();
    return definition ? constant_behind(graph, definition, views + 1) : std::nullopt;
  }
  if (expr->op == Op::cast) {
    const auto value = constant_behind(graph, expr[0], views);
    return value ? converted(expr->type, *value) : std::nullopt;
  }
  const auto whole = as_integer(expr);
  if (!whole) return as_real(expr);
  const auto value = static_cast<double>(number_of(expr->type, *whole));
  return std::abs(value) < 0x1p53 ? std::optional(value) : std::nullopt;
}

bool compare(Op op, double a, double b) {
  if (op == Op::less) return a < b;
  return op == Op::less_equal ? a <= b : (a == b) == (op == Op::equal);
}

class Implications {
 public:
  Implications(const Graph& graph, const ir::Facts& facts) : graph_(graph), facts_(facts) {}

  std::vector<Expr> of(const Expr& condition) && {
    assume(condition, true);
    return std::move(found_);
  }

 private:
  // False only for a value that an expression cannot have here.
  using Test = std::function<bool(double)>;

  // The paths through a graph of tensors can be too many to follow.
  Expr look_through(const Expr& read) {
    return ++definitions_ <= kMostDefinitions ? definition_of(graph_, read) : Expr();
  }

  void assume(const Expr& condition, bool truth) {
    const Expr stated = truth ? condition : opposite(condition);
    if (std::ranges::find(assumed_, stated) != assumed_.end()) return;
    assumed_.push_back(stated);
    if (condition->op == Op::logical_not) {
      assume_anew(condition[0], !truth);
    } else {
      assume_anew(condition, truth);
    }
  }

  void assume_anew(const Expr& condition, bool truth) {
    if (condition->op == (truth ? Op::logical_and : Op::logical_or)) {
      for (const Expr& side : condition->operands) assume(side, truth);
    } else if (is_comparison(condition->op)) {
      assume_comparison(condition, truth);
    } else {
      look_into(condition, [truth](double value) { return (value != 0) == truth; });
    }
  }

  void assume_comparison(const Expr& comparison, bool truth) {
    const Op op = comparison->op;
    if (const auto right = constant_value(graph_, comparison[1])) {
      narrow(comparison[0], [&](double value) { return compare(op, value, *right) == truth; });
    } else if (const auto left = constant_value(graph_, comparison[0])) {
      narrow(comparison[1], [&](double value) { return compare(op, *left, value) == truth; });
    }
    // An i64 does not keep the order of a u64.
    if (is_float(comparison[0]->type) || comparison[0]->type == u64 ||
        (op == Op::equal && !truth) || (op == Op::not_equal && truth))
      return;
    const Expr wide = ir::build(op == Op::not_equal ? Op::equal : op, boolean,
                                {as_position(comparison[0]), as_position(comparison[1])});
    const Expr stated = truth || op == Op::not_equal ? wide : opposite(wide);
    if (is_comparison(stated->op) && !contains(stated, Op::accumulator)) found_.push_back(stated);
  }

  void narrow(const Expr& expr, const Test& test) {
    if (expr->type != boolean) {
      look_into(expr, test);
    } else if (const bool may_be_true = test(1); may_be_true != test(0)) {
      assume(expr, may_be_true);
    }
  }

  void look_into(const Expr& expr, const Test& test) {
    if (expr->op == Op::read) {
      if (const Expr definition = look_through(expr)) narrow(definition, test);
    } else if (expr->op == Op::cast) {
      narrow(expr[0], [&](double value) {
        const auto result = converted(expr->type, value);
        return !result || test(*result);
      });
    } else if (expr->op == Op::where) {
      for (const int side : {1, 2}) {
        const auto other = constant_value(graph_, expr[3 - side]);
        if (!other || test(*other)) continue;
        assume(expr[0], side == 1);
        narrow(expr[side], test);
        return;
      }
    } else if (expr->operands.size() == 2 && expr->type != boolean) {
      look_into_arithmetic(expr, test);
    }
  }

  // As in `1 - mask`, and in a product of two masks.
  void look_into_arithmetic(const Expr& expr, const Test& test) {
    for (const int side : {0, 1}) {
      if (expr[1 - side]->op != Op::constant) continue;
      narrow(expr[side], [&](double value) {
        std::vector<Expr> operands = expr->operands;
        operands[side] = ir::number(value, expr->type);
        const auto result = constant_value(graph_, ir::build(expr->op, expr->type, operands));
        return !result || test(*result);
      });
      return;
    }
    const bool needs_both = expr->op == Op::mul || expr->op == Op::bit_and;
    if (!needs_both || is_float(expr->type) || test(0) || ++definitions_ > kMostDefinitions) return;
    for (const Expr& factor : expr->operands)
      narrow(factor, [](double value) { return value != 0; });
  }

  // In i64, with tables of positions such as `first() + j` written out.
  Expr as_position(const Expr& side) {
    const Expr formula = written_out(side);
    const bool loads_only_scalars = std::ranges::all_of(
        reads_in({&formula, 1}), [](const Expr& read) { return read->last_index < 0; });
    const Expr wide =
        cast(i64, loads_only_scalars && !contains(formula, Op::accumulator) ? formula : side);
    return ir::replacing(Op::cast, [&](const Expr& widened) {
      const Expr& small = widened[0];
      if (widened->type != i64 || small->type != i32 || small->op != Op::cast ||
          small[0]->type != i64)
        return Expr();
      const Expr fits = both(less_equal(ir::integer(lowest_integer(i32)), small[0]),
                             less_equal(small[0], ir::integer(highest_integer(i32))));
      return facts_.proves(fits) ? small[0] : Expr();
    })(wide);
  }

  Expr written_out(const Expr& expr) {
    return ir::replacing(Op::read, [&](const Expr& read) {
      const Expr definition =
          read->last_index < 0 || is_float(read->type) ? Expr() : look_through(read);
      return definition ? written_out(definition) : Expr();
    })(expr);
  }

  const Graph& graph_;
  const ir::Facts& facts_;
  int definitions_ = 0;
  std::vector<Expr> assumed_;
  std::vector<Expr> found_;
};

}  // namespace

Expr definition_of(const Graph& graph, const Expr& read) {
  const auto tensor = static_cast<int>(read->value);
  const Stage& stage = graph.stages[graph.tensors[tensor].producer];
  if (!stage.is_live() || !stage.is_in_order()) return {};
  return ir::substituting(read->operands)(graph.value_of(tensor));
}

std::optional<double> constant_value(const Graph& graph, const Expr& expr) {
  return constant_behind(graph, expr, 0);
}

std::vector<Expr> implied_comparisons(const Graph& graph, const Expr& condition,
                                      const ir::Facts& facts) {
  return Implications(graph, facts).of(condition);
}

}  // namespace kiln::graph
