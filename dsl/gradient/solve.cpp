#include "dsl/gradient/solve.h"

#include <algorithm>

namespace kiln::gradient {
namespace {

using ir::Polynomial;

// A clamp has three cases, so this is enough for three clamped dimensions.
constexpr int kMostChoices = 32;

struct Equation {
  Expr left;
  /// Has no unknown, by the time that the equation is solved.
  Expr right;
};

// `value` must lie from 0 up to `extent`.
struct Range {
  Expr value;
  Expr extent;
};

struct Term {
  int unknown;
  Polynomial factor;
};

// A sum of multiples of unknowns, and what is left.
struct LinearForm {
  std::vector<Term> terms;
  Polynomial rest;
};

// The equations `position == the target's indices`, solved one unknown at a time. The unknowns that
// remain are summed over.
class System {
 public:
  System(Graph& graph, const Flow& flow)
      : graph_(&graph), unknown_(graph.fresh_indices(flow.scope)) {
    const Substitution renamed = substitution(flow.scope, position_of(unknown_));
    result_.term = substitute(flow.term, renamed);
    const Numbers& target = graph.stages[number_of(flow.read)].indices;
    for (std::size_t n = 0; n < target.size(); ++n) {
      equations_.push_back({substitute(flow.read[n], renamed), ir::index(target[n])});
      target_count_ = target_count_ * Polynomial(graph.extent(target[n]));
    }
    for (const int index : unknown_) scope_count_ = scope_count_ * Polynomial(graph.extent(index));
  }

  bool solve(std::vector<Gather>& gathers, int& choices) && {
    while (!equations_.empty() || take_postponed()) {
      if (solve_simplest()) continue;
      const Expr node = innermost_obstacle();
      if (!node || contains(node, Op::read)) return false;
      if (node->op == Op::div || node->op == Op::mod) {
        if (!name_digits(node[0], node[1])) return false;
        continue;
      }
      return ++choices <= kMostChoices && branch(node, gathers, choices);
    }
    finish(gathers);
    return true;
  }

 private:
  [[nodiscard]] Expr extent(int index) const { return graph_->extent(index); }

  void assign(int unknown, const Expr& value) {
    ranges_.push_back({value, extent(unknown)});
    std::erase(unknown_, unknown);
    const Substitution values = {{unknown, value}};
    for (std::vector<Equation>* list : {&equations_, &postponed_}) {
      for (auto& [left, right] : *list) {
        left = substitute(left, values);
        right = substitute(right, values);
      }
    }
    for (Range& range : ranges_) range.value = substitute(range.value, values);
    cases_ = substitute(cases_, values);
    result_.selection = substitute(result_.selection, values);
    result_.term = substitute(result_.term, values);
  }

  Expr add_unknown(const std::string& name, const Expr& count) {
    unknown_.push_back(graph_->add_index(name, normalised(count)));
    return ir::index(unknown_.back());
  }

  // Counts an unknown from its other end, and gives the new one.
  int mirror(int unknown) {
    const Expr other = add_unknown(graph_->indices[unknown].name, extent(unknown));
    assign(unknown, extent(unknown) - ir::integer(1) - other);
    ranges_.pop_back();
    return number_of(other);
  }

  [[nodiscard]] std::optional<LinearForm> linear_form(const Expr& expr) const {
    LinearForm form{{}, Polynomial(expr)};
    for (const int unknown : unknown_) {
      const Polynomial factor = form.rest.coefficient_of(ir::index(unknown));
      if (factor == 0) continue;
      if (!is_size_arithmetic(factor.to_expr())) return std::nullopt;
      form.terms.push_back({unknown, factor});
      form.rest = form.rest - factor * Polynomial(ir::index(unknown));
    }
    // To look for a loaded position among those of a sum would cost more than to scatter.
    const Exprs loaded = reads_in({expr});
    const auto is_summed = [&](const Expr& read) { return uses(read, result_.summed); };
    if (uses(form.rest.to_expr(), unknown_) || std::ranges::any_of(loaded, is_summed)) {
      return std::nullopt;
    }
    return form;
  }

  // A divisor must be positive, unless there is no element to give a gradient to.
  [[nodiscard]] bool can_divide_by(const Polynomial& divisor) const {
    if (divisor.constant()) return divisor.constant() > 0;
    return divisor.never_negative() && target_count_.divided_by(divisor);
  }

  bool solve_simplest() {
    std::vector<std::pair<std::size_t, LinearForm>> forms;
    for (std::size_t n = 0; n < equations_.size(); ++n) {
      if (auto form = linear_form(equations_[n].left)) forms.emplace_back(n, *std::move(form));
    }
    std::ranges::stable_sort(forms, {}, [](const auto& form) { return form.second.terms.size(); });
    return std::ranges::any_of(forms, [&](auto& form) { return advance(form.first, form.second); });
  }

  // Takes one step with a linear equation, if there is one to take.
  bool advance(std::size_t number, const LinearForm& form) {
    const auto take = [&] { equations_.erase(equations_.begin() + static_cast<int>(number)); };
    const Expr total = (Polynomial(equations_[number].right) - form.rest).to_expr();
    if (form.terms.empty()) {
      if (total != ir::integer(0)) {
        result_.selection.push_back(
            apply(Op::equal, equations_[number].right, form.rest.to_expr()));
      }
      take();
      return true;
    }
    for (const Term& term : form.terms) {
      if (!(term.factor * -1).never_negative()) continue;
      mirror(term.unknown);
      return true;
    }
    const auto others = [&](const Numbers& except) {
      Polynomial sum;
      for (const auto& [unknown, factor] : form.terms) {
        if (!has(except, unknown)) sum = sum + factor * Polynomial(ir::index(unknown));
      }
      return sum.to_expr();
    };
    // A loaded offset may be anything, so the arithmetic may wrap. Only subtraction survives that.
    const auto is_usable = [&](const Term& term) {
      return term.factor == 1 || (can_divide_by(term.factor) && !contains(total, Op::read));
    };

    // As in `row * Width + column`: all the rest is less than one step of this unknown.
    for (const Term& term : form.terms) {
      const Expr rest = others({term.unknown});
      const Expr step = term.factor.to_expr();
      if (!is_usable(term) || (form.terms.size() > 1 && !graph_->inside(rest, step).empty())) {
        continue;
      }
      const auto [high, low] = digits(total, step);
      equations_[number] = {rest, low};
      assign(term.unknown, high);
      return true;
    }

    // As in `2 * y + r`: solve for the longest, and sum over the taps.
    const Term& longest = *std::ranges::max_element(
        form.terms, {}, [&](const Term& term) { return graph_->typical_count({term.unknown}); });
    if (!is_usable(longest)) return false;
    const Expr step = longest.factor.to_expr();
    const auto tap = std::ranges::find(form.terms, Polynomial(1), &Term::factor);
    if (longest.factor == 1 || !longest.factor.constant() || tap == form.terms.end()) {
      const auto [high, low] = digits(total - others({longest.unknown}), step);
      take();
      if (low != ir::integer(0)) cases_.push_back(apply(Op::equal, low, ir::integer(0)));
      assign(longest.unknown, high);
      return true;
    }
    // Only one tap in each `step` can reach the element, so the others are never visited.
    const auto [high, low] = digits(total - others({longest.unknown, tap->unknown}), step);
    const Expr phase = add_unknown(graph_->indices[tap->unknown].name,
                                   (extent(tap->unknown) + step - ir::integer(1)) / step);
    take();
    assign(tap->unknown, step * phase + low);
    assign(longest.unknown, high - phase);
    return true;
  }

  // The quotient and the remainder.
  std::pair<Expr, Expr> digits(Expr value, const Expr& divisor) {
    value = normalised(value);
    if (divisor == ir::integer(1)) return {value, ir::integer(0)};
    const Expr quotient = value / divisor;
    const Expr remainder = apply(Op::mod, value, divisor);
    const std::optional<Bounds> range = graph_->bounds(quotient);
    if (!range || !range->low.never_negative() || uses(value, joined(unknown_, result_.summed))) {
      return {quotient, remainder};
    }
    const int high = graph_->add_index("high", (range->high + 1).to_expr());
    const int low = graph_->add_index("low", divisor);
    result_.digits.emplace_back(high, quotient);
    result_.digits.emplace_back(low, remainder);
    return {ir::index(high), ir::index(low)};
  }

  // The first operation on unknowns that is not linear.
  [[nodiscard]] Expr innermost_obstacle() const {
    Expr found;
    for (const Equation& equation : equations_) {
      ir::for_each_node(equation.left, [&](const Expr& node) {
        const Op op = node->op;
        const bool is_linear =
            op == Op::index || op == Op::add || op == Op::sub || op == Op::neg || op == Op::mul;
        if (!found && !is_linear && node->type == i64 && uses(node, unknown_)) found = node;
      });
    }
    return found;
  }

  void replace_in_equations(const Expr& old, const Expr& replacement) {
    for (Equation& equation : equations_) {
      equation.left =
          rewrite(equation.left, [&](const Expr& e) { return e == old ? replacement : Expr(); });
    }
  }

  // Makes `value / divisor` and `value % divisor` unknowns of their own. Once they are known, so is
  // the value.
  bool name_digits(const Expr& value, const Expr& divisor) {
    if (!is_size_arithmetic(divisor)) return false;
    const Polynomial size(divisor);
    const bool zero_leaves_nothing =
        !size.constant() && size.never_negative() && scope_count_.divided_by(size);
    const Expr quotient = apply(Op::div, value, divisor);
    const std::optional<Bounds> range = graph_->bounds(quotient);
    if (!range || !(can_divide_by(size) || zero_leaves_nothing)) return false;

    const Expr first = range->low.to_expr();
    const Expr high = first + add_unknown("high", (range->high - range->low + 1).to_expr());
    const Expr low = add_unknown("low", divisor);
    replace_in_equations(quotient, high);
    replace_in_equations(apply(Op::mod, value, divisor), low);
    postponed_.push_back({value, high * divisor + low});
    return true;
  }

  bool take_postponed() {
    if (postponed_.empty()) return false;
    equations_.push_back(postponed_.back());
    postponed_.pop_back();
    const Numbers free = without(unknown_, without(unknown_, indices_in({equations_[0].right})));
    result_.summed = joined(result_.summed, free);
    unknown_ = without(unknown_, free);
    return true;
  }

  // Solves each side of a choice by itself.
  bool branch(const Expr& node, std::vector<Gather>& gathers, int& choices) const {
    Exprs parts;
    switch (node->op) {
      case Op::min: parts = {apply(Op::less_equal, node[0], node[1]), node[0], node[1]}; break;
      case Op::max: parts = {apply(Op::less_equal, node[1], node[0]), node[0], node[1]}; break;
      case Op::abs:
        parts = {apply(Op::less_equal, ir::integer(0), node[0]), node[0], -node[0]};
        break;
      case Op::where: parts = node->operands; break;
      default: return false;
    }
    for (const int side : {1, 2}) {
      System system = *this;
      system.replace_in_equations(node, parts[side]);
      if (!system.assume(side == 1 ? parts[0] : opposite(parts[0]))) continue;
      if (!std::move(system).solve(gathers, choices)) return false;
    }
    return true;
  }

  // Gives false if the condition can never hold.
  bool assume(const Expr& condition) {
    const bool orders = condition->op == Op::less || condition->op == Op::less_equal;
    const Expr slack = !orders || condition[0]->type != i64
                           ? Expr()
                           : normalised(condition[1] - condition[0] -
                                        ir::integer(condition->op == Op::less ? 1 : 0));
    const std::optional<Bounds> range = slack ? graph_->bounds(slack) : std::nullopt;
    if (range && range->low.never_negative()) return true;
    if (range && (range->high * -1 - 1).never_negative()) return false;
    cases_.push_back(condition);

    // Only the few positions next to an edge are clamped to it.
    const std::optional<std::int64_t> most = range ? range->high.constant() : std::nullopt;
    const std::optional<LinearForm> form = most ? linear_form(slack) : std::nullopt;
    for (const auto& [unknown, factor] : form ? form->terms : std::vector<Term>()) {
      const std::int64_t step = factor.constant().value_or(0);
      if (step == 0) continue;
      const std::int64_t count = *most / std::abs(step) + 1;
      if (Polynomial(extent(unknown)).constant().value_or(count + 1) <= count) continue;
      const int near = step > 0 ? mirror(unknown) : unknown;
      assign(near, add_unknown(graph_->indices[near].name, ir::integer(count)));
    }
    return true;
  }

  void finish(std::vector<Gather>& gathers) {
    Mask mask;
    for (const auto& [value, limit] : ranges_) {
      mask = restricted(mask, all_of(graph_->inside(normalised(value), limit)));
    }
    // A loaded offset is read at indices that only the other ranges make valid.
    std::ranges::stable_partition(mask, [](const Expr& part) { return !contains(part, Op::read); });
    mask = restricted(restricted(mask, all_of(cases_)), all_of(result_.term.mask));
    result_.term.mask = mask;
    result_.term.value = rewrite(result_.term.value, [&](const Expr& node) {
      if (node->op != Op::read) return Expr();
      Exprs position = node->operands;
      std::ranges::transform(position, position.begin(), normalised);
      return graph_->read(number_of(node), position);
    });
    result_.summed = joined(unknown_, result_.summed);
    gathers.push_back(std::move(result_));
  }

  Graph* graph_;
  Numbers unknown_;
  std::vector<Equation> equations_;
  std::vector<Equation> postponed_;
  std::vector<Range> ranges_;
  Mask cases_;
  Gather result_;
  Polynomial target_count_ = 1;
  Polynomial scope_count_ = 1;
};

}  // namespace

std::optional<std::vector<Gather>> solve(Graph& graph, const Flow& flow) {
  // A position is evaluated before the term's mask is, so what it reads must need no guard.
  const auto is_safe = [&](const Expr& part) { return graph.is_safe(part); };
  if (!std::ranges::all_of(flow.read->operands, is_safe)) return std::nullopt;
  std::vector<Gather> gathers;
  int choices = 0;
  if (!System(graph, flow).solve(gathers, choices)) return std::nullopt;
  return gathers;
}

Expr normalised(const Expr& integer) { return Polynomial(integer).to_expr(); }

}  // namespace kiln::gradient
