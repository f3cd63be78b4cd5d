#include "explain/analysis/executed_work.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_set>

#include "graph/guarded_products.h"
#include "graph/sorts.h"
#include "graph/work/intervals.h"
#include "graph/work/operations.h"
#include "ir/algebra/build.h"

namespace kiln::analysis {
namespace {

/// How many trips of one nest are looked at, and the fewest of any one loop.
constexpr double kMostVisits = 50000;
constexpr double kFewestVisits = 16;

/// The operations of a leaf, by the axes that they move with.
using ByAxes = std::map<std::vector<bool>, double>;

ByAxes operations_by_axes(const std::vector<Expr>& roots, const tile::Compute& compute,
                          bool in_reduction) {
  ByAxes operations;
  std::unordered_set<Expr> seen;
  for (std::vector<Expr> open = roots; !open.empty();) {
    const Expr node = open.back();
    open.pop_back();
    if (is_access(node) || !seen.insert(node).second) continue;
    open.insert(open.end(), node->operands.begin(), node->operands.end());
    if (operations_of(node) == 0) continue;
    std::vector<bool> axes;
    for (int n = 0; n < std::ssize(compute.axes); ++n) {
      const bool is_reduced = compute.axes[n].role == tile::Role::reduce;
      axes.push_back(ir::uses(node, compute.first_index + n) ||
                     (in_reduction && ir::contains(node, ir::Op::state)) ||
                     (!is_reduced && ir::contains(node, ir::Op::accumulator)));
    }
    operations[axes] += operations_of(node);
  }
  return operations;
}

/// One leaf with the loops round it.
class LoopNest {
 public:
  LoopNest(std::span<const tile::Loop* const> loops, const tile::Compute& compute,
           std::span<const std::int64_t> sizes)
      : compute_(compute), sizes_(sizes), box_(compute.first_index + compute.axes.size()) {
    for (const tile::Loop* loop : loops) {
      steps_.push_back({loop->index, ir::integer(0), loop->count});
    }
    auto unflagged =
        ir::replacing(ir::Op::load, [](const Expr& load) { return ir::number(0, load->type); });
    for (const tile::Axis& axis : compute.axes) {
      const bool is_masked = static_cast<bool>(axis.unmasked.begin);
      lengths_.push_back(is_masked ? min(axis.range.end, axis.unmasked.end) -
                                         max(axis.range.begin, axis.unmasked.begin)
                                   : axis.range.end - axis.range.begin);
      // A free axis loads only the flag that sends a scatter by its rare route.
      if (axis.role == tile::Role::free) lengths_.back() = unflagged(lengths_.back());
    }
    // A free axis on which the length of a reduction depends is walked as the loops are.
    for (int n = 0; n < std::ssize(compute.axes); ++n) {
      const int index = compute.first_index + n;
      if (std::ranges::none_of(lengths_, [&](const Expr& e) { return ir::uses(e, index); }))
        continue;
      steps_.push_back({index, compute.axes[n].range.begin, lengths_[n]});
      lengths_[n] = ir::integer(1);
    }
    finishes_ = compute.carry ? compute.carry->finishes : ir::truth(true);
  }

  double operations() {
    std::vector<Expr> terms;
    for (const graph::Component& component : compute_.reduction.components)
      terms.insert(terms.end(), {graph::unguarded(component.element), component.step});
    std::vector<Expr> results;
    for (const tile::Store& store : compute_.stores) results.push_back(store.value);
    const ByAxes in_reduction = operations_by_axes(terms, compute_, true);
    const ByAxes after = operations_by_axes(results, compute_, false);
    if (in_reduction.empty() && after.empty()) return 0;
    return sum(0, kMostVisits,
               [&] { return evaluations(in_reduction) + (most(finishes_) * evaluations(after)); });
  }

  double points() {
    const ByAxes each = {{std::vector<bool>(compute_.axes.size(), true), 1}};
    return sum(0, kMostVisits, [&] { return evaluations(each); });
  }

 private:
  struct Step {
    int index;
    Expr begin;
    Expr count;
  };

  [[nodiscard]] double most(const Expr& expr) const {
    return std::max(interval_of(expr, box_, sizes_).high, 0.0);
  }

  // A value is hoisted out of the loops inside the last that it moves with. Further out, the
  // points of one register tile share it.
  [[nodiscard]] double evaluations(const ByAxes& operations) const {
    std::vector<double> lengths;
    lengths.reserve(lengths_.size());
    for (const Expr& length : lengths_) lengths.push_back(most(length));
    double total = 0;
    for (const auto& [moves, count] : operations) {
      double times = 1;
      bool is_inside = false;
      for (auto axis = compute_.order.rbegin(); axis != compute_.order.rend(); ++axis) {
        is_inside |= moves[*axis];
        const bool is_free = compute_.axes[*axis].role != tile::Role::reduce;
        times *= moves[*axis] ? lengths[*axis]
                 : is_inside  ? std::ceil(lengths[*axis] / compute_.axes[*axis].tile)
                 : is_free    ? std::min(lengths[*axis], 1.0)
                              : 1;
      }
      total += count * times;
    }
    return total;
  }

  [[nodiscard]] bool trips_differ(std::size_t depth) const {
    const auto moves = [&](const Expr& e) { return ir::uses(e, steps_[depth].index); };
    return moves(finishes_) || std::ranges::any_of(lengths_, moves) ||
           std::ranges::any_of(std::span(steps_).subspan(depth + 1), [&](const Step& step) {
             return moves(step.begin) || moves(step.count);
           });
  }

  double sum(std::size_t depth, double visits, const std::function<double()>& leaf) {
    if (depth == steps_.size()) return leaf();
    const Step& step = steps_[depth];
    const double count = most(step.count);
    if (count == 0) return 0;
    const double first = interval_of(step.begin, box_, sizes_).low;
    const auto trip = [&](double n, double inner_visits) {
      box_[step.index] = {first + n, first + n};
      return sum(depth + 1, inner_visits, leaf);
    };
    if (count == 1 || !trips_differ(depth)) return count * trip(0, visits);

    // The last trip is the ragged one, and is always looked at.
    const double samples = std::floor(std::min(count - 1, std::max(visits, kFewestVisits)));
    const double stride = (count - 1) / samples;
    double total = trip(count - 1, visits / samples);
    for (int n = 0; n < samples; ++n)
      total += stride * trip(std::floor((n + 0.5) * stride), visits / samples);
    return total;
  }

  const tile::Compute& compute_;
  std::span<const std::int64_t> sizes_;
  std::vector<Interval> box_;
  std::vector<Step> steps_;
  std::vector<Expr> lengths_;
  Expr finishes_;
};

// A sort, as a computation that has a point for each comparison that a sort needs.
tile::Compute as_comparisons(const tile::Sort& sort, int depth,
                             std::span<const std::int64_t> sizes) {
  const double each =
      graph::comparisons_to_sort(static_cast<double>(ir::evaluate_size(sort.length, sizes)),
                                 static_cast<double>(ir::evaluate_size(sort.count, sizes)));
  const Expr zero = ir::integer(0);
  return {
      .name = sort.name,
      .first_index = depth,
      .axes = {{.range = {zero, sort.rows}}, {.range = {zero, ir::integer(std::llround(each))}}},
      .order = {0, 1}};
}

void for_each_leaf(std::span<const tile::Statement> block, std::vector<const tile::Loop*>& loops,
                   const std::function<void(const tile::Statement&)>& visit) {
  for (const tile::Statement& statement : block) {
    if (const auto* loop = std::get_if<tile::Loop>(&statement)) {
      loops.push_back(loop);
      for_each_leaf(loop->body, loops, visit);
      loops.pop_back();
    } else {
      visit(statement);
    }
  }
}

double tasks_of(const tile::Statement& statement, std::span<const std::int64_t> sizes) {
  double tasks = 1;
  std::vector<Interval> box;
  for (const auto* loop = std::get_if<tile::Loop>(&statement); loop != nullptr && loop->parallel;) {
    tasks *= interval_of(loop->count, box, sizes).high;
    box.resize(loop->index + 1);
    loop = loop->body.size() == 1 ? std::get_if<tile::Loop>(loop->body.data()) : nullptr;
  }
  return tasks;
}

}  // namespace

void count_executed(std::span<const tile::Statement> statements,
                    std::span<const std::int64_t> sizes,
                    const std::function<bool(const tile::Compute&)>& packs, ExecutedWork& total) {
  for (const tile::Statement& statement : statements) {
    if (std::holds_alternative<tile::Allocate>(statement)) continue;
    const double tasks = tasks_of(statement, sizes);
    total.parallel_loops += tasks > 1 ? 1 : 0;
    total.tasks = std::max(total.tasks, tasks);
  }
  std::vector<const tile::Loop*> loops;
  for_each_leaf(statements, loops, [&](const tile::Statement& leaf) {
    if (const auto* sort = std::get_if<tile::Sort>(&leaf)) {
      const tile::Compute comparisons =
          as_comparisons(*sort, static_cast<int>(loops.size()), sizes);
      total.operations += LoopNest(loops, comparisons, sizes).points();
    }
    const auto* compute = std::get_if<tile::Compute>(&leaf);
    if (compute == nullptr) return;
    LoopNest nest(loops, *compute, sizes);
    total.operations += nest.operations();
    if (!packs(*compute)) return;
    total.packed_bytes +=
        nest.points() * static_cast<double>(size_of(compute->stores[0].value->type));
  });
}

}  // namespace kiln::analysis
