#include "graph/guards.h"

#include <algorithm>
#include <unordered_set>

#include "ir/accesses.h"
#include "ir/algebra/build.h"
#include "support/fail.h"

namespace kiln::graph {
namespace {

constexpr int kMostVersions = 20000;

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
    return memo_.find_or_make(expr, is_true(guard) ? Expr() : guard, guards_used_,
                              [&] { return rebuild(expr, guard); });
  }

 private:
  Expr rebuild(const Expr& expr, const Expr& guard) {
    for (const Expr& common : common_to_branches(expr)) visit(common, guard);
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
  GuardedMemo memo_;
  int guards_used_ = 0;
};

}  // namespace

Expr GuardedMemo::find_or_make(const Expr& expr, const Expr& guard, int& guards_used,
                               const std::function<Expr()>& make) {
  if (const auto known = anywhere_.find(expr); known != anywhere_.end()) return known->second;
  // What is evaluated under a weaker guard anyway serves under this one too.
  if (const auto versions = guarded_.find(expr); versions != guarded_.end()) {
    std::vector<Expr> weaker;
    for (Expr part = guard; part; part = part->op == Op::logical_and ? Expr(part[0]) : Expr())
      weaker.push_back(part);
    if (guard) weaker.push_back(ir::truth(true));
    weaker.emplace_back();
    for (const Expr& candidate : weaker) {
      const auto known = versions->second.find(candidate.get());
      if (known == versions->second.end()) continue;
      ++guards_used;
      return known->second.first;
    }
  }
  const int before = guards_used;
  Expr result = make();
  if (guards_used == before) return anywhere_[expr] = result;
  if (++versions_ > kMostVersions) {
    fail(ErrorCode::resource,
         "an expression reuses its checked reads under so many different guards that it grows past "
         "{} operations; "
         "give a part of it a tensor of its own, and schedule that in_memory()",
         kMostVersions);
  }
  // The entry holds on to the guard whose address is its key.
  guarded_[expr][guard.get()] = {result, guard};
  return result;
}

Expr guard_of_operand(Op node, std::size_t operand, const Expr& first) {
  if (!ir::is_guarded_operand(node, operand)) return {};
  return node == Op::logical_or || operand == 2 ? opposite(first) : first;
}

std::vector<Expr> common_to_branches(const Expr& node) {
  if (node->op != Op::where) return {};
  std::unordered_set<Expr> in_first;
  std::unordered_set<Expr> in_second;
  std::vector<Expr> common;
  const std::function<void(const Expr&, std::unordered_set<Expr>&)> visit = [&](const Expr& expr,
                                                                                auto& seen) {
    if (!contains(expr, Op::read) || !seen.insert(expr).second) return;
    if (&seen == &in_second && in_first.contains(expr)) return common.push_back(expr);
    // A reduction may be empty, and has indices of its own.
    if (expr->op == Op::reduce || expr->op == Op::component) return;
    for (std::size_t n = 0; n < expr->operands.size(); ++n) {
      if (!guard_of_operand(expr->op, n, expr[0])) visit(expr[n], seen);
    }
  };
  visit(node[1], in_first);
  visit(node[2], in_second);
  return common;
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

}  // namespace kiln::graph
