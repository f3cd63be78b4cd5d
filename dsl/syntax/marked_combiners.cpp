// A combiner need be associative only on the states that its reduction can reach: Welford's
// is not on a count of 0.3. So the samples stand for what the elements read, and states are made
// from those.
#include "dsl/syntax/marked_combiners.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>

#include "dsl/interpreter/value.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

using ir::Op;
using ir::Value;
using State = std::vector<Value>;

constexpr int kTrials = 240;
// Beyond the bound on rounding. It lets pass an epsilon that guards a division.
constexpr double kTolerance = 2e-5;

class Sampler {
 public:
  explicit Sampler(const ir::Expr& reduction)
      : reduction_(reduction), width_(reduction[1]->operands.size()) {
    find_positive_values();
  }

  void check(const Place& place) {
    for (trial_ = 0; trial_ < kTrials; ++trial_) {
      position_ = 0;
      const State a = trial_ % 5 == 4 ? evaluate(reduction_[2], {}) : next_run();
      const State b = next_run();
      const State c = next_run();
      const State left = combine(combine(a, b), c);
      const State right = combine(a, combine(b, c));
      for (std::size_t n = 0; n < width_; ++n) {
        if (!differ(left[n], right[n])) continue;
        refuse(place,
               "this combiner is marked associative, but is not: with a = {}, b = {} and c = {}, "
               "joining a and b first gives {}, and joining b and c first gives {}. Without the "
               "mark, it runs in order",
               show(a), show(b), show(c), show(left), show(right));
      }
    }
  }

 private:
  // What the combiner divides by, or takes a root or a logarithm of, is a count or a weight.
  void find_positive_values() {
    std::vector<ir::Expr> restricted;
    ir::for_each_node(reduction_[3], [&](const ir::Expr& node) {
      const Op op = node->op;
      if (op == Op::div || op == Op::mod) restricted.push_back(node[1]);
      if (op == Op::sqrt || traits(op).curve == ir::Curve::positive_domain)
        restricted.push_back(node[0]);
    });
    std::vector<ir::Expr> sources;
    ir::for_each_node(restricted, [&](const ir::Expr& node) {
      if (node->op != Op::state) return;
      for (const int tuple : {1, 2}) sources.push_back(reduction_[tuple][node->value % width_]);
    });
    ir::for_each_node(sources, [&](const ir::Expr& node) { positive_.insert(node); });
  }

  // Small whole numbers, so that some are equal; in other trials they are scaled down or up.
  Value sample(const ir::Expr& node) {
    const DType type = node->type;
    if (type == boolean) return {.integer = static_cast<std::int64_t>(random_() % 2)};
    const bool is_positive = positive_.contains(node);
    const auto draw = static_cast<std::int64_t>(random_() % 9);
    const std::int64_t whole = (is_positive ? draw + 1 : draw - 4) * (trial_ % 3 == 2 ? 29 : 1);
    if (is_wide_unsigned(type)) return {.integer = std::abs(whole)};
    if (!is_float(type))
      return {.integer = std::clamp(whole, lowest_integer(type), highest_integer(type))};
    return {.real = static_cast<double>(whole) / (trial_ % 3 == 1 && !is_positive ? 8 : 1)};
  }

  State evaluate(const ir::Expr& tuple, const State& parameters) {
    std::unordered_map<ir::Expr, Value> values;
    ir::for_each_node(tuple->operands, [&](const ir::Expr& node) {
      Value value;
      if (node->op == Op::constant) {
        value = {as_real(node).value_or(0), as_integer(node).value_or(0)};
      } else if (node->op == Op::index || node->op == Op::size) {
        value.integer = node->op == Op::index ? position_ : 11;
      } else if (node->op == Op::state && !parameters.empty()) {
        value = parameters[node->value];
      } else if (ir::is_elementwise(node->op)) {
        State operands;
        for (const ir::Expr& operand : node->operands) operands.push_back(values.at(operand));
        value = apply(node, operands);
      } else {
        value = sample(node);
      }
      values.emplace(node, value);
    });
    State state;
    for (const ir::Expr& component : tuple->operands) state.push_back(values.at(component));
    return state;
  }

  static Value apply(const ir::Expr& node, const State& x) {
    const ir::Operation operation{
        .op = node->op, .type = node->type, .operand_type = node[0]->type, .in_combiner = true};
    const bool holds = x[0].integer != 0;
    switch (node->op) {
      case Op::where: return x[0].unstable() ? x[0] : x[holds ? 1 : 2];
      case Op::logical_and: return x[0].unstable() || !holds ? x[0] : x[1];
      case Op::logical_or: return x[0].unstable() || holds ? x[0] : x[1];
      case Op::random_bits:
      case Op::fma: return ir::apply(operation, x[0], x[1], x[2]);
      default: return ir::apply(operation, x.front(), x.back());
    }
  }

  State combine(State earlier, const State& later) {
    earlier.insert(earlier.end(), later.begin(), later.end());
    return evaluate(reduction_[3], earlier);
  }

  // The state of the next element or, in later trials, of the next few.
  State next_run() {
    const int step = ir::scan_kind(reduction_->value) == ir::ScanKind::backward ? -1 : 1;
    if (position_ == 0 && step < 0) position_ = 10;
    State state;
    for (auto count = trial_ < kTrials / 2 ? 1 : 1 + (random_() % 3); count > 0; --count) {
      const State element = evaluate(reduction_[1], {});
      state = state.empty() ? element : combine(state, element);
      position_ += step;
    }
    return state;
  }

  static bool differ(const Value& a, const Value& b) {
    if (a.unstable() || b.unstable() || !std::isfinite(a.real) || !std::isfinite(b.real))
      return false;
    const double rounding = 4 * (a.error + b.error);
    if (a.integer != b.integer) return rounding == 0;
    return std::abs(a.real - b.real) >
           rounding + (kTolerance * std::max({std::abs(a.real), std::abs(b.real), 1.0}));
  }

  [[nodiscard]] std::string show(const State& state) const {
    std::vector<std::string> parts;
    for (std::size_t n = 0; n < width_; ++n) {
      const DType type = reduction_[1][n]->type;
      parts.push_back(is_float(type)    ? fmt::format("{:.7g}", state[n].real)
                      : type == boolean ? fmt::format("{}", state[n].integer != 0)
                                        : integer_text(type, state[n].integer));
    }
    return fmt::format("{{{}}}", fmt::join(parts, ", "));
  }

  const ir::Expr& reduction_;
  std::size_t width_;
  std::unordered_set<ir::Expr> positive_;
  // NOLINTNEXTLINE(cert-msc32-c,cert-msc51-cpp): a program is refused always or never.
  std::mt19937 random_;
  int trial_ = 0;
  std::int64_t position_ = 0;
};

void check_on_samples(const NodePtr& component, const Place& place) {
  Elaborator alone(place);
  std::unordered_set<const Tensor*> declared;
  for_each_node({&component, 1}, [&](const NodePtr& node) {
    if (node->tensor && declared.insert(node->tensor.get()).second) alone.declare(*node->tensor);
  });
  const ir::Expr lowered = alone.lower(component, component->type);
  Sampler(lowered[0]).check(place);
}

}  // namespace

Nodes mark_associative(const Nodes& components, const Place& place) {
  check_on_samples(components.front(), place);
  const auto reduction = std::make_shared<Node>(*components.front()->operands.front());
  reduction->associative = true;
  Nodes marked;
  for (const NodePtr& component : components) {
    const auto copy = std::make_shared<Node>(*component);
    copy->operands = {reduction};
    marked.push_back(copy);
  }
  return marked;
}

}  // namespace kiln::ast
