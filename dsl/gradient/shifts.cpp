// Each element of the maximum is moved by a distance of its own, and the change is followed to the
// outputs. It must stay a plain shift or a plain scale until it meets its opposite.

#include "dsl/gradient/shifts.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "support/types.h"

namespace kiln::gradient {
namespace {

struct Change {
  enum Form : std::uint8_t {
    none,
    shift,  ///< The value gains `rate` times the distance.
    scale,  ///< The value is multiplied by the exponential of that.
    other
  };
  Form form = none;
  double rate = 0;
  /// Of the element of the maximum whose distance it is.
  Exprs position = {};

  bool operator==(const Change&) const = default;

  [[nodiscard]] Change times(double factor) const { return {form, rate * factor, position}; }
  [[nodiscard]] Change converted(Form from, Form to, double factor) const {
    return form == from ? Change{to, rate * factor, position} : Change{other};
  }
};

// Of a sum for shifts, and of a product for scales.
Change combined(Change::Form form, const Change& a, const Change& b) {
  if (a.form == Change::none) return b.converted(form, form, 1);
  if (b.form == Change::none) return a.converted(form, form, 1);
  if (a.form != form || b.form != form || a.position != b.position) return {Change::other};
  const double rate = a.rate + b.rate;
  return rate == 0 ? Change{} : Change{form, rate, a.position};
}

// Of a choice between two values. A scale leaves 0 as it is, and a shift leaves infinities.
Change common(const Expr& left, const Change& a, const Expr& right, const Change& b) {
  const auto is_fixed = [](const Expr& value, const Change& change) {
    const double number = as_real(value).value_or(1);
    return change.form == Change::scale ? number == 0 : std::isinf(number);
  };
  if (a == b || is_fixed(right, a)) return a;
  return is_fixed(left, b) ? b : Change{Change::other};
}

Change change_of(const Expr& node, const std::vector<Change>& operands) {
  using enum Change::Form;
  const auto is = [](Change::Form form) { return [=](const Change& c) { return c.form == form; }; };
  if (std::ranges::all_of(operands, is(none))) return {};
  if (std::ranges::any_of(operands, is(other)) || !is_float(node->type)) return {other};
  const Change& a = operands.front();
  const Change& b = operands.back();
  const Expr& last = node->operands.back();
  switch (node->op) {
    case Op::cast: return a;
    case Op::neg: return a.form == shift ? a.times(-1) : a;
    case Op::add:
    case Op::sub:
      if (a.form == scale) return a == b ? a : Change{other};
      return combined(shift, a, b.times(node->op == Op::add ? 1 : -1));
    case Op::mul:
      if (a.form == shift && as_real(last)) return a.times(*as_real(last));
      if (b.form == shift && as_real(node[0])) return b.times(*as_real(node[0]));
      return combined(scale, a, b);
    case Op::div:
      if (a.form == shift && as_real(last)) return a.times(1 / *as_real(last));
      return combined(scale, a, b.times(-1));
    case Op::exp: return a.converted(shift, scale, 1);
    case Op::exp2: return a.converted(shift, scale, std::numbers::ln2);
    case Op::log: return a.converted(scale, shift, 1);
    case Op::log2: return a.converted(scale, shift, 1 / std::numbers::ln2);
    case Op::where: return common(node[1], operands[1], last, b);
    default: return {other};
  }
}

}  // namespace

bool cancels_out(const Graph& graph, int maximum, const Numbers& outputs) {
  std::unordered_map<int, Change> stages = {
      {maximum, {Change::shift, 1, position_of(graph.stages[maximum].indices)}}};
  const auto change_in = [&](const Expr& root) {
    std::unordered_map<Expr, Change> known;
    ir::for_each_node(root, [&](const Expr& node) {
      std::vector<Change> operands;
      for (const Expr& operand : node->operands) operands.push_back(known.at(operand));
      Change change = change_of(node, operands);
      const auto source = node->op == Op::read ? stages.find(number_of(node)) : stages.end();
      if (source != stages.end() && change.form == Change::none) {
        change = source->second;
        const Numbers& own = graph.stages[source->first].indices;
        change.position = substitute(change.position, substitution(own, node->operands));
      }
      known.emplace(node, std::move(change));
    });
    return known.at(root);
  };

  const int last = std::ranges::max(outputs);
  for (int number = maximum + 1; number <= last; ++number) {
    const Stage& stage = graph.stages[number];
    const auto is_changed = [&](int source) { return stages.contains(source); };
    if (std::ranges::none_of(graph.sources(number), is_changed)) continue;
    Change change = stage.kind == Kind::scatter ? Change{Change::other} : change_in(stage.value);
    if (change.form == Change::none) continue;
    const bool passes = stage.is(ir::ReductionKind::max) ||
                        (stage.is(ir::ReductionKind::sum) && change.form == Change::scale);
    const bool mixes = without(stage.bound, indices_in(change.position)) != stage.bound;
    if (stage.kind != Kind::map && (!passes || mixes)) change = {Change::other};
    stages.emplace(number, std::move(change));
  }
  return std::ranges::none_of(outputs, [&](int output) { return stages.contains(output); });
}

}  // namespace kiln::gradient
