#include "planner/operands.h"

#include <algorithm>
#include <set>

#include "graph/contraction.h"
#include "graph/guards.h"
#include "ir/algebra/build.h"
#include "planner/folding.h"
#include "targets/cpu_costs.h"

namespace kiln::planner {
namespace {

// Shorter runs are too short to fill register tiles.
constexpr std::int64_t kFinestGrain = 8;

// Whether `expr` has the multiplication of `term` that fuses with its sum.
bool is_last_product(const Expr& term, const Expr& expr) {
  return expr == term || (term->op == Op::where &&
                          (is_last_product(term[1], expr) || is_last_product(term[2], expr)));
}

class OperandFinder {
 public:
  OperandFinder(const Group& group, int number)
      : problem_(group.problem()),
        graph_(group.graph()),
        number_(number),
        stage_(graph_.stages[number]),
        extents_(group.extents(number)),
        facts_(graph::facts_of(stage_.axes)) {}

  std::vector<Operand> run() {
    // Its keys are copied anyway.
    if (stage_.is_sort()) return {};
    for (const Expr& element : stage_.elements()) {
      term_ = element;
      visit(element, false);
    }
    if (!stage_.has_reduction()) {
      for (const Result& result : stage_.results) visit(result.value, false);
    }
    return std::move(found_);
  }

 private:
  void visit(const Expr& expr, bool guarded) {
    if (!contains(expr, Op::read) || !seen_.emplace(expr.get(), guarded).second) return;
    if (stage_.has_reduction() && expr->last_index < stage_.rank() &&
        !uses(expr, stage_.scan_axis()))
      return;
    const bool may_be_kept = expr->type != boolean && expr->op != Op::dot;
    if (expr->op == Op::read || (stage_.has_reduction() && may_be_kept && is_better_whole(expr))) {
      const std::vector<Expr> reads = reads_in({&expr, 1});
      const auto read = std::ranges::min_element(reads.rbegin(), reads.rend(), {}, [&](auto& r) {
        return std::pair(r->indices != expr->indices, size_of(r->type));
      });
      const bool own = std::ranges::any_of(
          reads, [&](auto& r) { return graph_.tensors[r->value].producer == number_; });
      if ((*read)->indices == expr->indices && !own &&
          (!guarded || graph::is_safe(expr, graph_, facts_))) {
        if (std::ranges::find(found_, expr, &Operand::expr) == found_.end())
          found_.push_back(with_grain({expr, *read}));
        return;
      }
    }
    for (std::size_t n = 0; n < expr->operands.size(); ++n)
      visit(expr[n], guarded || graph::guard_of_operand(expr->op, n, expr[0]));
  }

  // What binding can compute is one operand however few its uses, and is kept in its own type.
  [[nodiscard]] bool is_better_whole(const Expr& expr) const {
    const Expr narrow = graph::narrowed(expr);
    if (is_foldable(problem_, graph_, stage_, narrow) && !is_last_product(term_, expr))
      return narrow == expr;
    return is_reused(expr) && !is_widened_in_registers(expr);
  }

  // Narrow weights with few uses are not worth a wide copy. Their reads are then the operands,
  // unless guards keep them from that.
  [[nodiscard]] bool is_widened_in_registers(const Expr& expr) const {
    return !problem_.machine.gpu && widens_constants(graph_, expr) &&
           reuse_of({expr}, stage_, extents_) < targets::kCpuCosts.packing.computed_vector_reuse &&
           graph::is_safe(expr, graph_, facts_);
  }

  // A register tile covers a very short axis.
  [[nodiscard]] bool is_reused(const Expr& expr) const {
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (extents_[axis] > 4 && !uses(expr, axis)) return true;
    }
    return with_grain({expr}).coarse_axis >= 0;
  }

  [[nodiscard]] Operand with_grain(Operand operand) const {
    for (const Expr& quotient : find_all(Op::div, {&operand.expr, 1})) {
      const auto axis = static_cast<int>(quotient[0]->value);
      if (quotient[0]->op != Op::index || stage_.axis_count() == stage_.rank()) continue;
      const std::int64_t grain = as_integer(quotient[1]).value_or(0);
      const Expr rest = ir::replacing(Op::div, [&](const Expr& e) {
        return e == quotient ? ir::size(0) : Expr();
      })(operand.expr);
      if (grain < 2 || grain > ir::kMaxExtent >> 20 || uses(rest, axis)) continue;
      if (axis < stage_.rank() && grain >= kFinestGrain && operand.coarse_axis < 0)
        std::tie(operand.coarse_axis, operand.grain) = std::pair(axis, grain);
      if (axis >= stage_.rank())
        std::tie(operand.coarse_term_axis, operand.term_grain) = std::pair(axis, grain);
    }
    return operand;
  }

  const Problem& problem_;
  const Graph& graph_;
  int number_;
  const Stage& stage_;
  Widths extents_;
  ir::Facts facts_;
  Expr term_;
  std::set<std::pair<const ir::Node*, bool>> seen_;
  std::vector<Operand> found_;
};

}  // namespace

std::vector<Operand> operands_of(const Group& group, int stage) {
  return OperandFinder(group, stage).run();
}

double reuse_of(const Operand& operand, const Stage& stage, const Widths& widths) {
  double reuse = 1;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    reuse *= static_cast<double>(
        uses(operand.expr, axis) ? std::min(widths[axis], operand.grain_of(axis)) : widths[axis]);
  }
  return reuse;
}

bool is_picked(const Operand& operand) {
  const Expr& expr = operand.expr;
  const std::vector<Expr>& position = operand.read->operands;
  const auto moves = [](const Expr& e) { return is_data_free(e) && e->last_index >= 0; };
  const bool is_checked =
      expr->op == Op::where && expr[0]->op == Op::require && expr[1] == operand.read;
  return (operand.is_plain() || is_checked) && !std::ranges::all_of(position, ir::is_data_free) &&
         std::ranges::count_if(position, moves) >= 2;
}

bool is_constant(const Group& group, const Operand& operand) {
  const auto is_bound = [&](const Expr& read) {
    const auto tensor = static_cast<int>(read->value);
    return group.graph().is_constant(tensor) &&
           !group.contains(group.graph().tensors[tensor].producer);
  };
  if (is_picked(operand)) return is_bound(operand.read);
  return std::ranges::all_of(reads_in({&operand.expr, 1}), is_bound) &&
         !widens_constants(group.graph(), operand.expr);
}

}  // namespace kiln::planner
