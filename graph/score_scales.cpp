#include "graph/score_scales.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "graph/streaming.h"
#include "ir/algebra/build.h"

namespace kiln::graph {
namespace {

// A difference that overflows would have a weight of 0 with any greater scale too.
constexpr double kLeastScale = 0x1p-64;

bool is_minus_infinity(const Expr& expr) {
  return as_real(expr) == -std::numeric_limits<double>::infinity();
}

bool reads(const Expr& expr, int tensor) {
  return std::ranges::any_of(reads_in({&expr, 1}),
                             [&](const Expr& read) { return read->value == tensor; });
}

// A weight's operand is a difference, or a constant multiple of one.
const Expr& difference_in(const Expr& weight) {
  const Expr& operand = weight[0];
  return operand->op == Op::sub ? operand : operand[as_real(operand[0]) ? 1 : 0];
}

bool is_weight_under(const Expr& expr, int maximum) {
  return (expr->op == Op::exp || expr->op == Op::exp2) && expr->value == ir::kSoftmaxWeight &&
         ir::contains(expr, Op::sub) && reads(difference_in(expr)[1], maximum);
}

// Whether a scale on the tensor would change the expression. A test for -inf does not see it.
bool sees_scale(const Expr& expr, int tensor) {
  const auto without_tests = [&](const Expr& node) {
    const bool tests = (node->op == Op::equal || node->op == Op::not_equal) &&
                       node[0]->op == Op::read && node[0]->value == tensor &&
                       is_minus_infinity(node[1]);
    return tests ? ir::make(Op::state, boolean, {}) : Expr();
  };
  return reads(ir::Rewriter(without_tests)(expr), tensor);
}

// Folds the scale of one maximum's scores.
class ScaleFolder {
 public:
  ScaleFolder(Graph& graph, int maximum) : graph_(graph), maximum_(maximum) {}

  void run() {
    if (!only_weights_see_maximum()) return;
    Expr& element = graph_.stages[maximum_].reduction.components[0].element;
    const Expr scaled = element;
    const Expr plain = unscaled(scaled, {maximum_, weights_of(maximum_)}, {});
    if (!plain) return;
    element = plain;
    const auto with_scale_last = [&](const Expr& node) {
      if (!is_weight_under(node, maximum_)) return Expr();
      const Expr& difference = difference_in(node);
      const Expr score = difference[0]->op == Op::previous ? difference[0] : plain;
      const double own = scale_of(node[0]).value_or(1);
      return ir::make(node->op, node->type,
                      {(score - difference[1]) * ir::real(scale_ * own, node->type)}, node->value);
    };
    for (Stage& stage : graph_.stages) {
      ir::Rewriter rewriter(with_scale_last);
      if (stage.is_live()) stage.rewrite(std::ref(rewriter));
    }
  }

 private:
  // The constant by which a product or a quotient scales its other operand.
  static std::optional<double> scale_of(const Expr& expr) {
    if (expr->op == Op::mul) return as_real(expr[as_real(expr[0]) ? 0 : 1]);
    if (expr->op == Op::div && as_real(expr[1])) return 1 / *as_real(expr[1]);
    return std::nullopt;
  }

  [[nodiscard]] bool only_weights_see_maximum() const {
    ir::Rewriter without_weights([&](const Expr& node) {
      return is_weight_under(node, maximum_) ? ir::make(Op::state, node->type, {}) : Expr();
    });
    const auto sees = [&](const Expr& expr) { return sees_scale(without_weights(expr), maximum_); };
    return !graph_.is_output(maximum_) && std::ranges::none_of(graph_.stages, [&](auto& stage) {
      return stage.is_live() && std::ranges::any_of(stage.expressions(), sees);
    });
  }

  // The score without its scale, or nothing. It stands in the stages `owners`, under `masks`. If
  // the scale is in a tensor that nothing else reads, it is taken out there.
  Expr unscaled(const Expr& score, const std::vector<int>& owners, std::vector<Expr> masks) {
    if (score->op == Op::where) {
      const int side = is_minus_infinity(score[2]) ? 1 : 2;
      if (!is_minus_infinity(score[3 - side])) return {};
      masks.push_back(score[0]);
      std::vector<Expr> operands = score->operands;
      operands[side] = unscaled(score[side], owners, std::move(masks));
      return operands[side] ? ir::build(Op::where, score->type, operands) : Expr();
    }
    if (const auto scale = scale_of(score); scale >= kLeastScale && scale <= 1 / kLeastScale) {
      scale_ = *scale;
      return score[as_real(score[0]) ? 1 : 0];
    }
    if (score->op != Op::read) return {};
    const auto tensor = static_cast<int>(score->value);
    masks.insert(masks.end(), score->operands.begin(), score->operands.end());
    if (!is_only_a_score(tensor, owners, masks)) return {};
    Expr& value = graph_.stages[tensor].results[0].value;
    const Expr plain = unscaled(value, {tensor}, {});
    if (plain) value = plain;
    return plain ? score : plain;
  }

  [[nodiscard]] bool is_only_a_score(int tensor, const std::vector<int>& owners,
                                     std::span<const Expr> masks) const {
    const auto sees = [&](const Expr& expr) { return sees_scale(expr, tensor); };
    if (graph_.tensors[tensor].argument >= 0 || graph_.stages[tensor].pinned ||
        graph_.stages[tensor].results.size() != 1 || std::ranges::any_of(masks, sees))
      return false;
    for (int number = 0; number < graph_.size(); ++number) {
      const Stage& stage = graph_.stages[number];
      const bool is_owner = std::ranges::count(owners, number) > 0;
      // An owner's terms are the score's only if it is the maximum.
      if (stage.is_live() && !(is_owner && number == maximum_) &&
          std::ranges::any_of(is_owner ? stage.elements() : stage.expressions(), sees))
        return false;
    }
    return true;
  }

  Graph& graph_;
  int maximum_;
  double scale_ = 1;
};

}  // namespace

Graph fold_score_scales(Graph graph) {
  std::vector<bool> is_streamed(graph.size());
  for (const Stage& stage : graph.stages) {
    if (stage.is_live() && stage.running_max >= 0) is_streamed[stage.running_max] = true;
  }
  for (int number = 0; number < graph.size(); ++number) {
    if (is_streamed[number]) ScaleFolder(graph, number).run();
  }
  return graph;
}

}  // namespace kiln::graph
