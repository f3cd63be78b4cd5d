#include "ir/piecewise.h"

#include <algorithm>
#include <functional>
#include <unordered_map>

namespace kiln::ir {
namespace {

// Both the cases and the inequalities of one case can grow exponentially.
constexpr int kMostSplits = 200;
constexpr std::size_t kMostInequalities = 64;
// Within these, no sum of multiples wraps.
constexpr std::int64_t kLargestFactor = std::int64_t{1} << 15;
constexpr std::int64_t kLargestNumber = std::int64_t{1} << 45;

bool has_small_numbers(const Polynomial& polynomial) {
  bool small = true;
  for_each_node(polynomial.to_expr(), [&](const Expr& node) {
    const std::int64_t number = as_integer(node).value_or(0);
    small = small && number >= -kLargestNumber && number <= kLargestNumber;
  });
  return small;
}

// What they imply without `unknown`, by Fourier-Motzkin elimination. Some of it may be left out.
Inequalities eliminate(const Inequalities& known, const Expr& unknown) {
  Inequalities implied;
  std::vector<std::pair<Polynomial, std::int64_t>> lower;
  std::vector<std::pair<Polynomial, std::int64_t>> upper;
  for (const Polynomial& inequality : known) {
    const std::int64_t factor = inequality.coefficient_of(unknown).constant().value_or(0);
    if (factor == 0) {
      implied.push_back(inequality);
    } else if (has_small_numbers(inequality) && std::abs(factor) <= kLargestFactor) {
      (factor > 0 ? lower : upper).emplace_back(inequality, std::abs(factor));
    }
  }
  for (const auto& [below, a] : lower) {
    for (const auto& [above, b] : upper) {
      if (implied.size() < kMostInequalities) implied.push_back(below * b + above * a);
    }
  }
  return implied;
}

// Whether it can be shown that no sizes meet them all.
bool is_impossible(Inequalities known) {
  std::vector<Expr> roots;
  for (const Polynomial& inequality : known) roots.push_back(inequality.to_expr());
  std::vector<Expr> unknowns;
  for_each_node(roots, [&](const Expr& node) {
    if (node->op == Op::size) {
      known.emplace_back(node);
    } else if (node->op == Op::div && as_integer(node[1]) > 0) {
      const Polynomial remainder = Polynomial(node[0]) - Polynomial(node) * node[1]->value;
      known.push_back(remainder);
      known.push_back(Polynomial(node[1]->value - 1) - remainder);
    } else {
      return;
    }
    unknowns.push_back(node);
  });
  const auto is_false = [](const Polynomial& p) { return (p * -1 - 1).never_negative(); };
  for (; !std::ranges::any_of(known, is_false); unknowns.pop_back()) {
    if (unknowns.empty()) return false;
    known = eliminate(known, unknowns.back());
  }
  return true;
}

using Test = std::function<bool(const Polynomial& value, const Inequalities& known)>;

// Whether `test` holds in each case. False too if they are more than `splits` can make.
bool in_all_cases(const Polynomial& value, const Inequalities& known, const Test& test,
                  int& splits) {
  const Expr root = value.to_expr();
  Expr innermost;
  for_each_node(root, [&](const Expr& node) {
    if (!innermost && (node->op == Op::min || node->op == Op::max)) innermost = node;
  });
  if (!innermost) return test(value, known);
  if (--splits < 0) return false;
  for (const int side : {0, 1}) {
    const Polynomial lead = Polynomial(innermost[side]) - Polynomial(innermost[1 - side]);
    Inequalities narrower = known;
    // A tie goes to the first.
    narrower.push_back(lead * (innermost->op == Op::max ? 1 : -1) - side);
    if (is_impossible(narrower)) continue;
    const Polynomial chosen(replaced(root, innermost, innermost[side]));
    if (!in_all_cases(chosen, narrower, test, splits)) return false;
  }
  return true;
}

}  // namespace

Expr replaced(const Expr& root, const Expr& from, const Expr& to) {
  std::unordered_map<Expr, Expr> done;
  for_each_node(root, [&](const Expr& node) {
    std::vector<Expr> operands;
    for (const Expr& operand : node->operands) operands.push_back(done.at(operand));
    done.emplace(node, node == from ? to : make(node->op, node->type, operands, node->value));
  });
  return done.at(root);
}

bool always_equal(const Polynomial& a, const Polynomial& b, const Inequalities& known) {
  const auto is_zero = [](const Polynomial& gap, const Inequalities& in_case) {
    if (gap == 0 || in_case.empty()) return gap == 0;
    return std::ranges::all_of(std::initializer_list<int>{1, -1}, [&](int sign) {
      Inequalities apart = in_case;
      apart.push_back(gap * sign - 1);
      return is_impossible(std::move(apart));
    });
  };
  int splits = kMostSplits;
  return in_all_cases(a - b, known, is_zero, splits);
}

bool always_never_negative(const Polynomial& value, const Inequalities& known) {
  const auto holds = [](const Polynomial& piece, Inequalities in_case) {
    // Elimination cannot use a fact that is not linear.
    const auto implies_it = [&](const Polynomial& slack) {
      return (piece - slack).never_negative();
    };
    if (piece.never_negative() || std::ranges::any_of(in_case, implies_it)) return true;
    in_case.push_back(piece * -1 - 1);
    return is_impossible(std::move(in_case));
  };
  int splits = kMostSplits;
  return in_all_cases(value, known, holds, splits);
}

std::vector<Polynomial> pieces_of(const Polynomial& value) {
  std::vector<Polynomial> pieces;
  const auto collect = [&](const Polynomial& piece, const Inequalities&) {
    if (std::ranges::find(pieces, piece) == pieces.end()) pieces.push_back(piece);
    return true;
  };
  int splits = kMostSplits;
  if (!in_all_cases(value, {}, collect, splits)) pieces.clear();
  return pieces;
}

}  // namespace kiln::ir
