#include "ir/freezing.h"

#include <algorithm>
#include <unordered_set>
#include <vector>

#include "ir/algebra/build.h"

namespace kiln::ir {
namespace {

// Each is tried by a pass over the whole step.
constexpr std::size_t kMostCandidates = 32;

// An integer count of the steps in which a condition held stays as it is in the others.
Expr without_zero(const Expr& node) {
  if (node->op != Op::add && node->op != Op::sub) return {};
  if (as_integer(node[1]) == 0) return node[0];
  return node->op == Op::add && as_integer(node[0]) == 0 ? node[1] : Expr();
}

}  // namespace

bool is_frozen_by(const Expr& condition, std::span<const Expr> states,
                  std::span<const Expr> nexts) {
  Expr atom = condition;
  bool value = true;
  for (; atom->op == Op::logical_not; value = !value) atom = Expr(atom[0]);
  const Expr contrary = opposite(atom);
  Rewriter assume([&](const Expr& node) {
    return node == atom ? truth(value) : node == contrary ? truth(!value) : without_zero(node);
  });
  return std::ranges::equal(states, nexts, {}, std::ref(assume), std::ref(assume));
}

Expr freezing_condition(std::span<const Expr> states, std::span<const Expr> nexts,
                        const std::function<bool(const Expr&)>& varies) {
  std::unordered_set<Expr> varying;
  std::vector<Expr> candidates;
  for_each_node(nexts, [&](const Expr& node) {
    const auto is_varying = [&](const Expr& operand) { return varying.contains(operand); };
    if (varies(node) || std::ranges::any_of(node->operands, is_varying)) {
      varying.insert(node);
    } else if (node->type == boolean && contains(node, Op::state)) {
      candidates.push_back(node);
    }
  });
  // The larger first: `a && b` is false more often than either.
  std::ranges::reverse(candidates);
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  for (const Expr& candidate : candidates) {
    for (const Expr& condition : {make(Op::logical_not, boolean, {candidate}), candidate}) {
      if (is_frozen_by(condition, states, nexts)) return condition;
    }
  }
  return {};
}

}  // namespace kiln::ir
