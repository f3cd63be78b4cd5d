#include "dsl/gradient/reverse.h"

#include <algorithm>
#include <deque>

#include "dsl/gradient/adjoint.h"
#include "dsl/gradient/loops.h"
#include "dsl/gradient/narrow.h"
#include "dsl/gradient/pairs.h"
#include "dsl/gradient/rules.h"
#include "dsl/gradient/scores.h"
#include "dsl/gradient/shifts.h"
#include "dsl/gradient/stage_rules.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

// A gradient no taller than this stays a formula, so that it can simplify with what it meets.
constexpr int kTallestFormula = 4;
// A mask taller than this is stored, and not worked out again in each formula.
constexpr int kTallestMask = 12;

// Whether `expr` is `read` times something that does not depend on it.
bool is_proportional(const Expr& expr, const Expr& read) {
  const auto only_in = [&](std::size_t n) {
    Exprs others = expr->operands;
    others.erase(others.begin() + static_cast<int>(n));
    return std::ranges::count(reads_in(others), read) == 0 && is_proportional(expr[n], read);
  };
  switch (expr->op) {
    case Op::cast: return is_float(expr->type) && only_in(0);
    case Op::div: return only_in(0);
    case Op::mul: return only_in(0) || only_in(1);
    case Op::where: return as_real(expr[2]) == 0.0 && only_in(1);
    default: return expr == read;
  }
}

class Sweep {
 public:
  Sweep(Graph& graph, const Numbers& outputs)
      : graph_(graph),
        outputs_(outputs),
        readers_(graph.readers(graph.needed(outputs))),
        narrowest_(narrowest_types(graph, outputs, readers_)),
        gradients_(graph.size()),
        result_{.first = graph.size()} {
    for (int stage = 0; stage < result_.first; ++stage) adjoints_.emplace_back(graph, stage);
  }

  Gradients run(const Numbers& inputs, Seeding seeding) && {
    for (const int output : outputs_) {
      const Stage& stage = graph_.stages[output];
      const DType type = arithmetic_type(stage.type);
      const Expr seed = seeding == Seeding::ones ? constant(1, type) : cast(type, add_seed(stage));
      send({stage.indices, graph_.read(output), {{}, seed}});
    }
    for (int stage = result_.first - 1; stage >= 0; --stage) {
      const Stage& own = graph_.stages[stage];
      if (own.loop && own.slot == 0) visit_loop(stage);
      if (own.varies && own.kind != Kind::input && !own.loop) visit(stage);
    }
    for (const int input : inputs) add_result(input);
    return std::move(result_);
  }

 private:
  Expr add_seed(const Stage& stage) {
    const Expr seed = graph_.add({.kind = Kind::input,
                                  .type = graph_.is_step ? arithmetic_type(stage.type) : stage.type,
                                  .name = "d_" + stage.name,
                                  .place = stage.place,
                                  .indices = stage.indices});
    result_.seeds.push_back(number_of(seed));
    return seed;
  }

  void add_result(int input) {
    Adjoint& adjoint = adjoints_[input];
    const Stage& stage = graph_.stages[input];
    int result = number_of(adjoint.stored(adjoint.total()));
    if (graph_.is_step) return result_.results.push_back(result);
    const bool is_taken =
        result < result_.first || has(result_.seeds, result) || has(result_.results, result);
    if (is_taken || graph_.stages[result].type != stage.type) {
      const Expr value = cast(stage.type, graph_.read(result, position_of(stage.indices)));
      result = number_of(graph_.add_map(adjoint.like(), stage.indices, value));
    }
    graph_.stages[result].name = adjoint.like().name;
    result_.results.push_back(result);
  }

  void send(Flow flow) {
    if (!graph_.stages[number_of(flow.read)].pairwise)
      flow.term = with_own_pairs(graph_, flow.term);
    adjoints_[number_of(flow.read)].add(flow);
  }

  void visit(int number) {
    const Stage& stage = graph_.stages[number];
    const bool is_extreme = stage.is(ir::ReductionKind::max) || stage.is(ir::ReductionKind::min);
    if (is_extreme && cancels_out(graph_, number, outputs_)) return;
    Masked gradient = adjoints_[number].total();
    if (!gradient) return;
    // A softmax subtracts from this gradient its weighted mean, which weighted_sum() takes from
    // the product's result. Were only one of the two rounded, they would no longer cancel.
    // In a step, to round that of a scatter would be a pass over all of its base.
    const bool stays_wide = stage.is_under_softmax || (graph_.is_step && stage.base >= 0);
    if (!stays_wide) gradient.value = rounded(stage.type, gradient.value);
    if (stage.kind == Kind::map) return visit_map(number, gradient);
    if (graph_.is_product(stage)) return visit_product(number, gradient);

    if (stage.kind == Kind::reduction && !stage.is(ir::ReductionKind::cumsum)) {
      gradient = shortened(number, gradient);
    } else {
      gradient = {short_mask(number, gradient.mask), adjoints_[number].stored(gradient)};
    }
    for (const Seed& seed : seeds_inside(graph_, number, gradient, adjoints_[number].like())) {
      for (const auto& [read, term] : pull_back(graph_, seed.root, seed.root, seed.gradient)) {
        send({seed.scope, read, term});
      }
    }
  }

  void visit_loop(int first) {
    Exprs gradients(graph_.stages[first].loop->carried.size());
    for (int slot = 0; slot < std::ssize(gradients); ++slot) {
      Adjoint& adjoint = adjoints_[first + slot];
      const Masked total = graph_.stages[first + slot].varies ? adjoint.total() : Masked();
      if (total) gradients[slot] = adjoint.stored(total);
    }
    for (const Flow& flow : reverse_loop(graph_, first, gradients)) send(flow);
  }

  // The same gradient, cheap enough to be written out in the formula of each operand.
  Masked shortened(int number, const Masked& gradient) {
    const Masked masked{short_mask(number, gradient.mask), gradient.value};
    if (gradient.value->height <= kTallestFormula) return masked;
    return {masked.mask, adjoints_[number].stored(masked)};
  }

  Mask short_mask(int number, const Mask& mask) {
    const Stage& like = adjoints_[number].like();
    if (like.pairwise || all_of(mask)->height <= kTallestMask) return mask;
    return {graph_.add_map(like, like.indices, all_of(mask))};
  }

  void visit_map(int number, Masked gradient) {
    const Stage& stage = graph_.stages[number];
    // For a softmax P = E / total, the gradient of E is g / total, and exp multiplies that by E.
    Expr result = graph_.read(number);
    if (stage.value->op == Op::exp && gradient.value->op == Op::div) {
      if (const Expr quotient = existing_quotient(number, gradient.value[1])) {
        result = quotient;
        gradient.value = gradient.value[0];
      }
    }
    gradient = shortened(number, gradient);
    for (const auto& [read, term] : pull_back(graph_, stage.value, result, gradient)) {
      const bool divides = stage.value->op == Op::div && read == stage.value[1] &&
                           std::ranges::count(reads_in({stage.value[0]}), read) == 0;
      const Numbers summed = without(stage.indices, indices_in(read->operands));
      const Masked sum = divides && !summed.empty() ? weighted_sum(number, summed) : Masked();
      send(sum ? Flow{without(stage.indices, summed), read, {sum.mask, -sum.value / read}}
               : Flow{stage.indices, read, term});
    }
  }

  // Each operand's gradient must be a plain product too, so the mask goes into the stored gradient.
  // Pairs that are excluded from attention are also guarded, since a key there may hold anything.
  void visit_product(int number, const Masked& gradient) {
    const Stage& stage = graph_.stages[number];
    gradients_[number] = {{}, as_factor(number, gradient)};
    for (auto [read, term] : pull_back(graph_, stage.value, stage.value, gradients_[number])) {
      const Numbers summed = without(stage.scope(), indices_in(read->operands));
      for (const Expr& part : gradient.mask) {
        const bool stays_outside = plain_indices(read->operands) && !uses(part, summed);
        const bool guards = stage.has_excluded_pairs && !depends_on(part, number);
        if ((stays_outside || guards) && graph_.is_safe(part)) {
          term.mask = restricted(term.mask, part);
        }
      }
      send({stage.scope(), read, term});
    }
  }

  // A read of the gradient of a product. The scale of scores stays outside it, and then outside the
  // sums too, where there are far fewer elements.
  Expr as_factor(int number, const Masked& gradient) {
    const Stage& stage = graph_.stages[number];
    const auto [value, scale, divisor] = factors_of(
        gradient.value, [&](const Expr& factor) { return stage.pairwise && is_uniform(factor); });
    const Masked rest{gradient.mask, stage.pairwise ? value : gradient.value};
    const std::optional<DType> type = type_of_factors(graph_, stage, narrowest_[number]);
    Expr factor = rest.value;
    const bool is_read = rest.mask.empty() && factor->op == Op::cast && factor[0]->op == Op::read;
    if (!is_read || (type && factor[0]->type != *type)) {
      const Masked kept{rest.mask, type ? narrowed(*type, factor) : factor};
      factor = cast(factor->type, adjoints_[number].stored(kept));
    }
    return stage.pairwise ? factor * scale / divisor : factor;
  }

  [[nodiscard]] bool depends_on(const Expr& expr, int number) const {
    Numbers sources;
    for (const Expr& read : reads_in({expr})) sources.push_back(number_of(read));
    return graph_.needed(sources)[number];
  }

  // The one read of a whole stage in `reader`, at plain indices.
  [[nodiscard]] Expr whole_read(int number, const Stage& reader) const {
    Exprs reads = reads_in(reader.expressions());
    std::erase_if(reads, [&](const Expr& read) { return number_of(read) != number; });
    const std::optional<Numbers> indices =
        reads.size() == 1 ? plain_indices(reads[0]->operands) : std::nullopt;
    const auto extent = [&](int index) { return graph_.extent(index); };
    const bool is_whole = indices && std::ranges::equal(*indices, graph_.shape(number), {}, extent);
    return is_whole ? reads[0] : Expr();
  }

  // A read of a stage that is this one divided by `divisor`, if there is one.
  [[nodiscard]] Expr existing_quotient(int number, const Expr& divisor) const {
    for (const int reader : readers_[number]) {
      const Stage& stage = graph_.stages[reader];
      const Expr read = stage.kind == Kind::map ? whole_read(number, stage) : Expr();
      if (!read || read->operands.size() != stage.indices.size()) continue;
      const Substitution back =
          substitution(*plain_indices(read->operands), position_of(graph_.stages[number].indices));
      if (substitute(stage.value, back) == graph_.read(number) / divisor) {
        return substitute(graph_.read(reader), back);
      }
    }
    return {};
  }

  // The sum over `summed` of a stage times its gradient, if that can be had from a product's
  // result. For O = P V it is the same whether it is taken over P or over O, which is far smaller.
  Masked weighted_sum(int number, const Numbers& summed) {
    if (readers_[number].size() != 1 || has(outputs_, number)) return {};
    const int reader = readers_[number][0];
    const Stage& stage = graph_.stages[reader];
    const Expr read = whole_read(number, stage);
    if (!read || !is_proportional(stage.value, read)) return {};
    const Numbers& own = graph_.stages[number].indices;
    const Numbers theirs = *plain_indices(read->operands);
    const Numbers over =
        indices_in(substitute(position_of(summed), substitution(own, read->operands)));

    Masked sum;
    if (stage.kind == Kind::map && stage.indices.size() == own.size()) {
      sum = weighted_sum(reader, over);
    } else if (graph_.is_product(stage) && gradients_[reader] &&
               std::ranges::is_permutation(over, stage.bound)) {
      sum = sum_over(graph_, adjoints_[reader].like(), without(stage.indices, theirs),
                     {{}, gradients_[reader].value * graph_.read(reader)});
    }
    if (!sum) return {};
    sum.value = cast(arithmetic_type(graph_.stages[number].type), sum.value);
    return substitute(sum, substitution(theirs, position_of(own)));
  }

  Graph& graph_;
  const Numbers& outputs_;
  std::vector<Numbers> readers_;
  std::vector<DType> narrowest_;
  std::deque<Adjoint> adjoints_;
  /// Of the products that have been visited.
  std::vector<Masked> gradients_;
  Gradients result_;
};

}  // namespace

Gradients differentiate(Graph& graph, const Numbers& inputs, const Numbers& outputs,
                        Seeding seeding) {
  mark_pairs(graph);
  Gradients gradients = Sweep(graph, outputs).run(inputs, seeding);
  make_scores_reproducible(graph);
  flush_tiny_weights(graph, gradients.first);
  return gradients;
}

}  // namespace kiln::gradient
