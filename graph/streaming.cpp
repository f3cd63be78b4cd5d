#include "graph/streaming.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include "graph/combiners.h"
#include "graph/common_reductions.h"
#include "graph/masks.h"
#include "graph/unit_axes.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

// Whether the stage is one float reduction by `op` over one axis, and nothing else.
bool is_plain(Op op, const Stage& stage) {
  return stage.is_live() && stage.reduction.components.size() == 1 &&
         merges_by(op, stage.reduction, 0) && stage.axis_count() == stage.rank() + 1 &&
         stage.results[0].value->op == Op::accumulator && is_float(stage.results[0].value->type);
}

Expr is_minus_infinity(const Expr& value) {
  return equal(value, ir::real(-std::numeric_limits<double>::infinity(), value->type));
}

// While all that has been seen is -inf, every w must be 0, and -inf - -inf would make it NaN.
Expr usable(const Expr& maximum) {
  return where(is_minus_infinity(maximum), ir::real(0, maximum->type), maximum);
}

// exp(a - m), or exp2, with or without a positive constant scale on the difference.
struct Exponential {
  Expr whole;
  Expr difference;
  Expr score;
  Expr maximum;

  static std::optional<Exponential> match(const Expr& expr) {
    if (expr->op != Op::exp && expr->op != Op::exp2) return std::nullopt;
    const auto is_scale = [](const Expr& e) {
      return as_real(e) > 0 && std::isfinite(*as_real(e));
    };
    Expr inner = expr[0];
    if ((inner->op == Op::mul || inner->op == Op::div) && is_scale(inner[1])) {
      inner = inner[0];
    } else if (inner->op == Op::mul && is_scale(inner[0])) {
      inner = inner[1];
    }
    if (inner->op == Op::sub) return Exponential{expr, inner, inner[0], inner[1]};
    for (const int side : {1, 0}) {
      if (inner->op == Op::add && inner[side]->op == Op::neg)
        return Exponential{expr, inner, inner[1 - side], inner[side][0]};
    }
    return std::nullopt;
  }

  [[nodiscard]] Expr of(const Expr& a, const Expr& m) const {
    const Expr argument = ir::replacing(difference->op, [&](const Expr& e) {
      return e == difference ? a - usable(m) : Expr();
    })(whole[0]);
    return ir::make(whole->op, whole->type, {argument}, ir::kSoftmaxWeight);
  }
};

// Rewrites one sum against one maximum.
class SumRewriter {
 public:
  SumRewriter(const Graph& graph, int running_max, const std::vector<bool>& follows,
              const Stage& sum)
      : graph_(graph), running_max_(running_max), follows_(follows), sum_(sum), axis_(sum.rank()) {}

  /// The new stage, and in `weights` the value that the maximum's w must have.
  std::optional<Stage> run(Expr& weights) {
    const Expr element = strip(sum_.reduction.components[0].element, 0);
    if (!element || !exponential_ || (is_guarded_ && !skips_minus_infinity_)) return std::nullopt;
    const Stage& running_max = graph_.stages[running_max_];
    weights = exponential_->of(running_max.reduction.components[0].element,
                               graph_.read(running_max_, identity(running_max.rank())));

    Stage stage = sum_;
    const DType type = element->type;
    const Expr& maximum = exponential_->maximum;
    stage.running_max = running_max_;
    stage.reduction.components[0].element = element;
    stage.reduction.components[0].repair =
        cast(type, exponential_->of(ir::make(Op::previous, maximum->type, {maximum}), maximum));

    // A row that is all -inf gives NaN. A scale is the cheapest place for it, since sums share it.
    const auto or_nan = [&](const Expr& factor) {
      return where(is_minus_infinity(maximum), ir::real(std::nan(""), type), cast(type, factor));
    };
    Expr value = scales_.empty() ? or_nan(stage.results[0].value) : stage.results[0].value;
    for (const auto& [op, scale] : scales_) value = ir::build(op, type, {value, or_nan(scale)});
    if (skips_minus_infinity_) value = where(is_minus_infinity(maximum), ir::real(0, type), value);
    stage.results[0].value = ir::simplify(
        where(less(ir::integer(0), sum_.axes[axis_].extent), value, ir::real(0, type)));
    return stage;
  }

 private:
  [[nodiscard]] bool follows_maximum(const Expr& expr) const {
    return std::ranges::any_of(reads_in({&expr, 1}),
                               [&](const Expr& read) { return follows_[read->value]; });
  }

  // The product with its exponential read from w and its late factors taken out, if it is one.
  Expr strip(const Expr& expr, int depth) {
    if (!follows_maximum(expr)) return expr;
    if (!is_float(expr->type) || depth > 32) return {};
    if (const auto exponential = Exponential::match(look_through(expr)))
      return read_weights(*exponential);
    if (expr->op == Op::read) {
      const Expr definition = definition_of(expr);
      return definition == expr ? Expr() : strip(definition, depth + 1);
    }
    if (expr->op == Op::cast || expr->op == Op::neg) {
      const Expr operand = strip(expr[0], depth + 1);
      return operand ? ir::build(expr->op, expr->type, {operand}) : operand;
    }
    if (expr->op == Op::where) return strip_guarded(expr, depth);
    if (expr->op != Op::mul && expr->op != Op::div) return {};
    for (const int side : {1, 0}) {
      const bool late = !uses(expr[side], axis_) && follows_maximum(expr[side]);
      if (late && (side == 1 || expr->op == Op::mul)) {
        scales_.emplace_back(expr->op, expr[side]);
        return strip(expr[1 - side], depth + 1);
      }
    }
    if (expr->op == Op::div && follows_maximum(expr[1])) return {};
    const Expr a = strip(expr[0], depth + 1);
    const Expr b = a ? strip(expr[1], depth + 1) : Expr();
    return b ? ir::build(expr->op, expr->type, {a, b}) : Expr();
  }

  // A guard may rule out scores of -inf and nothing else, so that w is 0 wherever it is false. If
  // it rules out all of them, a row of -inf sums to 0 and not to NaN.
  Expr strip_guarded(const Expr& expr, int depth) {
    if (as_real(expr[2]) != 0.0 || follows_maximum(expr[0])) return {};
    const Expr inner = strip(expr[1], depth + 1);
    if (!inner || !exponential_) return {};
    std::vector<Expr> conditions = conjuncts(expr[0]);
    is_guarded_ = true;
    skips_minus_infinity_ |=
        std::erase(conditions, opposite(is_minus_infinity(exponential_->score))) > 0;
    if (!are_among(conditions, masks_of_score(graph_, exponential_->score), sum_)) return {};
    return inner->op == Op::read ? inner : where(expr[0], inner, expr[2]);
  }

  [[nodiscard]] Expr definition_of(const Expr& read) const {
    const Stage& stage = graph_.stages[read->value];
    if (!follows_[read->value] || stage.has_reduction() || stage.is_scatter()) return read;
    return ir::substituting(read->operands)(stage.results[0].value);
  }

  // The difference, and the maximum in it, may have stages of their own.
  [[nodiscard]] Expr look_through(Expr expr) const {
    if (expr->op != Op::exp && expr->op != Op::exp2) return expr;
    for (int round = 0; round < 3; ++round) {
      expr = ir::replacing(Op::read, [&](const Expr& read) { return definition_of(read); })(expr);
    }
    return expr;
  }

  Expr read_weights(const Exponential& exponential) {
    const Expr& maximum = exponential.maximum;
    if (exponential_ || maximum->op != Op::read || maximum->value != running_max_) return {};
    if (uses(maximum, axis_) || !std::ranges::all_of(maximum->operands, ir::is_data_free))
      return {};
    std::vector<Expr> position = maximum->operands;
    position.push_back(ir::index(axis_));
    const Expr& element = graph_.stages[running_max_].reduction.components[0].element;
    if (at_origin(sum_, ir::substituting(position)(element)) != at_origin(sum_, exponential.score))
      return {};
    exponential_ = exponential;
    return ir::make(Op::read, maximum->type, position, weights_of(running_max_));
  }

  const Graph& graph_;
  int running_max_;
  const std::vector<bool>& follows_;
  const Stage& sum_;
  int axis_;
  std::optional<Exponential> exponential_;
  std::vector<std::pair<Op, Expr>> scales_;
  bool is_guarded_ = false;
  bool skips_minus_infinity_ = false;
};

// The reductions of at least this rank that a stage reads, itself or through maps.
std::set<int> reductions_behind(const Graph& graph, int number, int rank) {
  std::set<int, std::greater<>> pending = {number};
  std::set<int> found;
  while (!pending.empty()) {
    for (const int producer : graph.producers(pending.extract(pending.begin()).value())) {
      const Stage& stage = graph.stages[producer];
      if (stage.rank() < rank) continue;
      if (stage.has_reduction()) {
        found.insert(producer);
      } else {
        pending.insert(producer);
      }
    }
  }
  return found;
}

// Whether a stage has scores of its own that are computed again, as a gradient has.
bool has_own_scores(const Graph& graph, int number, int running_max) {
  const std::set<int> own =
      reductions_behind(graph, number, graph.stages[running_max].axis_count());
  return !own.empty() &&
         std::ranges::all_of(own, [&](int stage) { return recomputed_tensor(graph, stage) >= 0; });
}

// Whether some stage still takes the maximum back along the axis that it was found over.
bool needs_second_pass(const Graph& graph, int running_max) {
  const Expr& length = graph.stages[running_max].axes.back().extent;
  const std::vector<bool> needed = graph.needed();
  for (int number = weights_of(running_max) + 1; number < graph.size(); ++number) {
    const Stage& stage = graph.stages[number];
    if (!needed[number] || stage.running_max == running_max) continue;
    for (const Expr& read : reads_in(stage.expressions())) {
      for (int axis = 0; read->value == running_max && axis < stage.axis_count(); ++axis) {
        if (stage.axes[axis].extent == length && !uses(read, axis) &&
            !has_own_scores(graph, number, running_max))
          return true;
      }
    }
  }
  return false;
}

void rewrite_sums(Graph& graph, int running_max) {
  const int slot = weights_of(running_max);
  std::vector<bool> follows(graph.size());
  follows[running_max] = true;
  std::map<int, Stage> replaced;
  Expr weights;
  for (int number = slot + 1; number < graph.size(); ++number) {
    follows[number] = std::ranges::any_of(graph.producers(number),
                                          [&](int producer) { return follows[producer]; });
    Stage& stage = graph.stages[number];
    if (!follows[number] || !is_plain(Op::add, stage) ||
        stage.axes.back().extent != graph.stages[running_max].axes.back().extent)
      continue;
    Expr wanted;
    auto rewritten = SumRewriter(graph, running_max, follows, stage).run(wanted);
    if (!rewritten || (weights && wanted != weights)) continue;
    weights = wanted;
    replaced[number] = std::exchange(stage, std::move(*rewritten));
  }
  if (!weights) return;

  graph.stages[slot].results = {{slot, weights}};
  if (needs_second_pass(graph, running_max)) {
    graph.stages[slot].results.clear();
    for (auto& [number, stage] : replaced) graph.stages[number] = std::move(stage);
  }
}

}  // namespace

void reserve_weights(Graph& graph, std::string name) {
  Stage stage{.axes = graph.stages.back().axes};
  for (Axis& axis : stage.axes) axis.role = Role::free;
  graph.add(std::move(name), std::move(stage), ir::number(0, graph.tensors.back().type));
  graph.stages.back().results.clear();
}

void prepare_streaming(Graph& graph) {
  for (int number = 0; number < graph.size(); ++number) {
    if (is_plain(Op::max, graph.stages[number])) rewrite_sums(graph, number);
  }
}

}  // namespace kiln::graph
