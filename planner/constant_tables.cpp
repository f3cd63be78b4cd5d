#include "planner/constant_tables.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "graph/contraction.h"
#include "ir/algebra/build.h"
#include "planner/folding.h"
#include "planner/prepared_copies.h"
#include "support/types.h"

namespace kiln::planner {
namespace {

// The table of `scheduled` that has this value over these axes, or -1.
int find_table(const ScheduledGraph& scheduled, std::span<const Axis> axes, const Expr& value) {
  for (const int number : scheduled.sequence) {
    const Stage& stage = scheduled.graph.stages[number];
    const LoopNest& nest = scheduled.nests[number];
    if (!stage.prepared) break;
    if (nest.is_copy && nest.place == Place::memory && nest.panel_width == 0 &&
        stage.results[0].value == value &&
        std::ranges::equal(stage.axes, axes, {}, &Axis::extent, &Axis::extent))
      return number;
  }
  return -1;
}

// Folds the largest such parts of one stage.
class Tabulator {
 public:
  Tabulator(ScheduledGraph& scheduled, int number, const DevicePlanner& device,
            const ScheduledGraph* packer)
      : scheduled_(scheduled),
        device_(device),
        packer_(packer),
        number_(number),
        stage_(scheduled.graph.stages[number]),
        vector_axis_(scheduled.nests[number].vector_axis) {}

  void run() {
    for (const Expr& element : stage_.elements()) visit_term(element);
    for (const Result& result : stage_.results) visit(result.value, true);
    if (tables_.empty()) return;
    Stage& stage = scheduled_.graph.stages[number_];
    for (Component& component : stage.reduction.components)
      component.element = with_tables(component.element);
    for (Result& result : stage.results) result.value = with_tables(result.value);
  }

 private:
  // A term's last multiplication fuses with the sum, and would round otherwise in a table.
  void visit_term(const Expr& term) {
    if (term->op == Op::where) {
      visit_term(term[1]);
      visit_term(term[2]);
    } else if (graph::product_in(term)) {
      for (const Expr& factor : term->operands) visit(factor, false);
    } else {
      visit(term, false);
    }
  }

  void visit(const Expr& expr, bool is_in_results) {
    if (expr->last_index < 0 || !seen_.insert(expr).second) return;
    const bool is_wanted = expr->op == Op::read
                               ? is_view(expr, is_in_results)
                               : is_foldable(scheduled_.problem, scheduled_.graph, stage_, expr);
    if (is_wanted && !reads_a_copy(expr) && add_table(expr)) return;
    if (expr->op == Op::read || expr->op == Op::require) return;
    for (const Expr& operand : expr->operands) visit(operand, is_in_results);
  }

  // Whether it goes through all of a constant in another order than that has: a reshape, or a
  // transpose that no packing sees to.
  [[nodiscard]] bool is_view(const Expr& read, bool is_in_results) const {
    if (!can_be_prepared(scheduled_.graph, stage_, read) ||
        distinct_values(scheduled_.problem, stage_, read) !=
            scheduled_.typical_elements(static_cast<int>(read->value)))
      return false;
    return contains(read, Op::div) || contains(read, Op::mod) ||
           (is_in_results && !scheduled_.nests[number_].is_copy && vector_axis_ >= 0 &&
            scheduled_.stride_along(read, vector_axis_) > 1);
  }

  [[nodiscard]] bool reads_a_copy(const Expr& expr) const {
    return std::ranges::any_of(reads_in({&expr, 1}), [&](const Expr& read) {
      return scheduled_.nest_of(read->value).is_copy;
    });
  }

  bool add_table(const Expr& expr) {
    std::vector<Expr> position;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (uses(expr, axis)) position.push_back(ir::index(axis));
    }
    std::ranges::stable_partition(position,
                                  [&](const Expr& index) { return index->value != vector_axis_; });
    std::vector<Axis> axes;
    std::vector<Expr> renamed(stage_.axes.size());
    for (const Expr& index : position) {
      renamed[index->value] = ir::index(static_cast<int>(axes.size()));
      axes.push_back({stage_.axes[index->value].name, stage_.axes[index->value].extent});
    }
    const Expr value = ir::substituting(renamed)(expr);
    if (packer_ != nullptr && find_table(*packer_, axes, value) < 0) return false;

    int table = find_table(scheduled_, axes, value);
    if (table < 0) {
      const std::vector<Expr> reads = reads_in({&expr, 1});
      const std::string name =
          scheduled_.graph.tensors[reads.empty() ? number_ : reads[0]->value].name + ".folded";
      const CopyLayout layout{.vector_axis = static_cast<int>(axes.size()) - 1};
      table = add_prepared_copy(scheduled_, name, std::move(axes), value, layout, device_);
    }
    tables_[expr] = scheduled_.graph.read(table, std::move(position));
    return true;
  }

  // From the root down, so that the largest parts are found.
  Expr with_tables(const Expr& expr) {
    if (expr->last_index < 0 || expr->op == Op::require) return expr;
    if (const auto known = tables_.find(expr); known != tables_.end()) return known->second;
    if (expr->op == Op::read) return expr;
    std::vector<Expr> operands;
    for (const Expr& operand : expr->operands) operands.push_back(with_tables(operand));
    if (operands == expr->operands) return tables_[expr] = expr;
    return tables_[expr] = ir::build(expr->op, expr->type, std::move(operands), expr->value);
  }

  ScheduledGraph& scheduled_;
  const DevicePlanner& device_;
  const ScheduledGraph* packer_;
  int number_;
  /// A copy, since the graph grows.
  Stage stage_;
  int vector_axis_;
  std::unordered_set<Expr> seen_;
  std::unordered_map<Expr, Expr> tables_;
};

}  // namespace

ScheduledGraph tabulate_constants(ScheduledGraph scheduled, const DevicePlanner& device,
                                  const ScheduledGraph* packer) {
  if (!is_known_when_bound(scheduled.graph, {})) return scheduled;
  for (const int stage : stages_of_calls(scheduled)) {
    if (!scheduled.graph.stages[stage].is_scatter())
      Tabulator(scheduled, stage, device, packer).run();
  }
  return scheduled;
}

}  // namespace kiln::planner
