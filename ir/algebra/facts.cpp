#include "ir/algebra/facts.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "ir/algebra/build.h"
#include "ir/memo.h"

namespace kiln::ir {
namespace {

constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t kNoGoal = std::numeric_limits<std::int64_t>::min();

double magnitude(const Affine& sum) {
  double largest = std::abs(static_cast<double>(sum.constant));
  for (const auto& term : sum.terms)
    largest = std::max(largest, std::abs(static_cast<double>(term.factor)));
  return largest;
}

// The greatest bound that says no more of `sum` than `bound` does, given the step between its
// values: -64 * (N / 64) is at most 0 if it is at most 63.
std::int64_t loosened(const Affine& sum, std::int64_t bound) {
  if (sum.terms.empty() || magnitude(sum) > 0x1p52) return bound;
  std::int64_t step = 0;
  for (const auto& term : sum.terms) step = std::gcd(step, term.factor);
  return sum.constant + (floor_div(bound - sum.constant, step) * step) + step - 1;
}

}  // namespace

// Bounds a sum from above by eliminating its atoms, innermost first, in the manner of Fourier and
// Motzkin. The search is cut off after a fixed number of steps.
class BoundSearch {
 public:
  explicit BoundSearch(const Facts& facts) : facts_(facts) {}

  /// Stops looking once it has a bound of at most `goal`.
  std::int64_t upper(const Affine& sum, std::int64_t goal) {
    if (sum.terms.empty()) return sum.constant;
    if (--steps_ < 0) return kUnbounded;
    const auto& [atom, factor] = sum.terms.back();

    std::int64_t best = kUnbounded;
    const auto consider = [&](const Affine& inequality) {
      if (best > goal) best = std::min(best, eliminate(sum, inequality, goal));
    };
    for (auto known = facts_.inequalities_.rbegin(); known != facts_.inequalities_.rend();
         ++known) {
      const Affine::Term& last = known->terms.back();
      if (last.atom == atom && (last.factor < 0) != (factor < 0)) consider(*known);
    }

    // `limit` bounds the atom on the side that matters here.
    const std::int64_t side = factor > 0 ? 1 : -1;
    const auto limited_by = [&](const Expr& limit, std::int64_t scale = 1) {
      Affine inequality;
      inequality.add(Affine(limit), side);
      inequality.add(atom, -side * scale);
      return inequality;
    };
    const std::span<const Expr> operands =
        std::span(atom->operands).subspan(atom->op == Op::where ? 1 : 0);
    const bool chooses = atom->op == Op::where || atom->op == Op::min || atom->op == Op::max;
    const bool divides = atom->op == Op::div || atom->op == Op::mod;
    const bool exact = (chooses || divides) && std::ranges::all_of(operands, is_exact);
    if (exact && atom->op == (factor > 0 ? Op::min : Op::max)) {
      for (const Expr& operand : operands) consider(limited_by(operand));
      return best;
    }
    if (exact && chooses) {
      // The atom equals one of its operands.
      if (best <= goal) return best;
      const std::int64_t first = eliminate(sum, limited_by(operands[0]), goal);
      if (first >= best || (goal != kNoGoal && first > goal)) return best;
      return std::min(best, std::max(first, eliminate(sum, limited_by(operands[1]), goal)));
    }
    if (exact && atom->op == Op::div && as_integer(atom[1]) > 0) {
      const std::int64_t divisor = atom[1]->value;
      consider(limited_by(factor > 0 ? atom[0] : atom[0] - (divisor - 1), divisor));
      return best;
    }
    if (atom->op == Op::mod && factor > 0 && atom[1]->op != Op::constant && is_exact(atom[1]) &&
        is_positive(atom[1])) {
      consider(limited_by(atom[1] - 1));
    }
    if (const RoughRange range = rough_range(atom);
        range.fits(i64) && std::max(-range.low, range.high) < 0x1p52) {
      consider(limited_by(integer(std::llround(factor > 0 ? range.high : range.low))));
    }
    if (atom->op == Op::mod && factor < 0 && is_exact(atom[1]) && is_positive(atom[1])) {
      consider(limited_by(integer(0)));
    }
    return best;
  }

 private:
  bool is_positive(const Expr& expr) { return upper(Affine(expr * -1), -1) <= -1; }

  // Adds the multiple of `inequality` that cancels the last atom of `sum`.
  std::int64_t eliminate(const Affine& sum, const Affine& inequality, std::int64_t goal) {
    const auto& [atom, factor] = sum.terms.back();
    const std::int64_t other = inequality.factor_of(atom);
    const std::int64_t common = std::gcd(factor, other);
    const std::int64_t scale = std::abs(other) / common;
    const std::int64_t times = std::abs(factor) / common;
    if (magnitude(sum) * static_cast<double>(scale) +
            magnitude(inequality) * static_cast<double>(times) >
        0x1p62) {
      return kUnbounded;
    }
    Affine rest;
    rest.add(sum, scale);
    rest.add(inequality, times);
    const bool scalable = goal != kNoGoal &&
                          std::abs(static_cast<double>(goal)) * static_cast<double>(scale) < 0x1p61;
    const std::int64_t bound = upper(rest, scalable ? goal * scale + scale - 1 : kNoGoal);
    return bound == kUnbounded ? bound : floor_div(bound, scale);
  }

  const Facts& facts_;
  int steps_ = 400;
};

void Facts::assume(const Expr& condition) {
  const Op op = condition->op;
  if (op == Op::logical_and) {
    for (const Expr& part : conjuncts(condition)) assume(part);
  } else if (op == Op::require) {
    assume(condition[0]);
  } else if (op == Op::equal && is_exact(condition[0]) && is_exact(condition[1])) {
    assume(both(less_equal(condition[0], condition[1]), less_equal(condition[1], condition[0])));
  } else if ((op == Op::less || op == Op::less_equal) && is_exact(condition[0]) &&
             is_exact(condition[1])) {
    Affine slack(condition[1] - condition[0] - (op == Op::less ? 1 : 0));
    const auto same = [&](const Affine& known) {
      return known.constant <= slack.constant &&
             std::ranges::equal(known.terms, slack.terms, [](auto& a, auto& b) {
               return a.atom == b.atom && a.factor == b.factor;
             });
    };
    if (!slack.terms.empty() && std::ranges::none_of(inequalities_, same))
      inequalities_.push_back(std::move(slack));
  } else if (op == Op::not_equal && condition[0]->op == Op::index &&
             as_integer(condition[1]) == 0) {
    assume(less(condition[1], condition[0]));
  }
  if (op != Op::logical_and && op != Op::constant) conditions_.push_back(condition);
}

void Facts::assume(int index, const Range& range) {
  assume(less(range.begin, range.end));
  if (as_integer(range.begin) != 0) assume(less_equal(range.begin, ir::index(index)));
  assume(less(ir::index(index), range.end));
}

bool Facts::proves_at_most(const Expr& a, const Expr& b, std::int64_t slack) const {
  if (!is_exact(a) || !is_exact(b)) return false;
  const Affine gap(a - b);
  const std::int64_t goal = loosened(gap, slack);
  return BoundSearch(*this).upper(gap, goal) <= goal;
}

bool Facts::proves(const Expr& condition) const {
  if (condition->op == Op::constant) return is_true(condition);
  if (std::ranges::find(conditions_, condition) != conditions_.end()) return true;
  switch (condition->op) {
    case Op::logical_and:
    case Op::logical_or: {
      Memo<bool> known;
      const auto holds = [&](const auto& self, const Expr& part) -> bool {
        if (part->op != Op::logical_and && part->op != Op::logical_or) return proves(part);
        return known(part, [&] {
          if (part->op == Op::logical_and) return self(self, part[0]) && self(self, part[1]);
          return std::ranges::count(conditions_, part) > 0 || self(self, part[0]) ||
                 self(self, part[1]);
        });
      };
      return holds(holds, condition);
    }
    case Op::less: return proves_at_most(condition[0], condition[1], -1);
    case Op::less_equal: return proves_at_most(condition[0], condition[1], 0);
    case Op::equal:
      return proves_at_most(condition[0], condition[1], 0) &&
             proves_at_most(condition[1], condition[0], 0);
    case Op::not_equal:
      return proves_at_most(condition[0], condition[1], -1) ||
             proves_at_most(condition[1], condition[0], -1);
    default: return false;
  }
}

std::optional<std::int64_t> Facts::upper(const Expr& expr) const {
  if (!is_exact(expr)) return std::nullopt;
  const std::int64_t bound = BoundSearch(*this).upper(Affine(expr), kNoGoal);
  return bound == kUnbounded ? std::nullopt : std::optional(bound);
}

std::optional<std::int64_t> Facts::lower(const Expr& expr) const {
  const auto bound = upper(expr * -1);
  return bound ? std::optional(-*bound) : std::nullopt;
}

}  // namespace kiln::ir
