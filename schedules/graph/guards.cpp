#include "schedules/graph/guards.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "schedules/algebra/build.h"

namespace kiln::schedules {
namespace {

bool stays_inside(const Expr& read, const Graph& graph, const ir::Facts& facts) {
  const std::vector<Expr>& shape = graph.tensors[read->value].shape;
  for (std::size_t n = 0; n < shape.size(); ++n) {
    if (!facts.proves(is_inside(read[n], shape[n]))) return false;
  }
  return true;
}

class Predicator {
 public:
  Predicator(const Graph& graph, const ir::Facts& facts) : graph_(graph), facts_(facts) {}

  Expr visit(const Expr& expr, const Expr& guard) {
    if (!contains(expr, Op::read) && !contains(expr, Op::require)) return expr;
    if (const auto known = unguarded_.find(expr); known != unguarded_.end()) return known->second;
    const std::pair key(expr.get(), guard.get());
    if (const auto known = guarded_.find(key); known != guarded_.end()) {
      ++guards_used_;
      return known->second.first;
    }
    const int before = guards_used_;
    Expr result = rebuild(expr, guard);
    if (guards_used_ == before) {
      unguarded_.emplace(expr, result);
    } else {
      guarded_.emplace(key, std::pair(result, guard));
    }
    return result;
  }

 private:
  Expr rebuild(const Expr& expr, const Expr& guard) {
    std::vector<Expr> operands;
    for (std::size_t n = 0; n < expr->operands.size(); ++n) {
      const Expr inner = n == 0 ? Expr() : guard_of_operand(expr->op, n, operands[0]);
      operands.push_back(visit(expr[n], inner ? both(guard, inner) : guard));
    }
    if (expr->op == Op::require) {
      ++guards_used_;
      operands.push_back(guard);
    } else if (expr->op == Op::read) {
      const bool safe = stays_inside(expr, graph_, facts_);
      if (!safe) ++guards_used_;
      operands.insert(operands.begin(), safe ? ir::truth(true) : guard);
      return ir::build(Op::load, expr->type, std::move(operands), expr->value);
    }
    return ir::build(expr->op, expr->type, std::move(operands), expr->value);
  }

  const Graph& graph_;
  const ir::Facts& facts_;
  // Most results do not depend on the guard. Sharing those keeps the walk linear.
  int guards_used_ = 0;
  std::unordered_map<Expr, Expr> unguarded_;
  // Each entry holds on to the guard in its key.
  std::map<std::pair<const ir::Node*, const ir::Node*>, std::pair<Expr, Expr>> guarded_;
};

}  // namespace

Expr guard_of_operand(Op node, std::size_t operand, const Expr& first) {
  if (operand == 1 && (node == Op::where || node == Op::logical_and)) return first;
  if ((operand == 2 && node == Op::where) || (operand == 1 && node == Op::logical_or))
    return opposite(first);
  return {};
}

Expr is_inside(const Expr& position, const Expr& extent) {
  return both(less_equal(ir::integer(0), position), less(position, extent));
}

bool is_safe(const Expr& expr, const Graph& graph, const ir::Facts& facts) {
  if (contains(expr, Op::require)) return false;
  return std::ranges::all_of(reads_in({&expr, 1}),
                             [&](const Expr& read) { return stays_inside(read, graph, facts); });
}

Expr predicate_reads(const Expr& expr, const Graph& graph, const ir::Facts& facts) {
  return Predicator(graph, facts).visit(expr, ir::truth(true));
}

}  // namespace kiln::schedules
