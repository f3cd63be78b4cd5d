#include "graph/work/required_work.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "graph/guarded_products.h"
#include "graph/guards.h"
#include "graph/masks.h"
#include "graph/sorts.h"
#include "graph/work/intervals.h"
#include "ir/algebra/build.h"

namespace kiln::analysis {
namespace {

using graph::Graph;
using graph::Stage;
using ir::Op;
using Sizes = std::span<const std::int64_t>;
using Conditions = std::vector<Expr>;

/// A node that is reached under more guards than this counts as unguarded.
constexpr std::size_t kMostGuards = 8;

bool contains(const auto& list, const auto& item) {
  return std::ranges::find(list, item) != list.end();
}

/// Part of a tensor, or of a stage's axes. Index n is its dimension n.
struct Region {
  std::vector<Interval> box;
  /// How many positions of each interval are taken. A stride or a gather leaves gaps.
  std::vector<double> taken;
  Conditions conditions;
  /// Dimensions that move together, as a diagonal's do, take fewer points than their product.
  double most = std::numeric_limits<double>::infinity();
  /// For each dimension, the coordinates that `taken` has counted.
  std::vector<std::vector<Expr>> coordinates;

  void add_whole(const Expr& extent, Sizes sizes) {
    box.push_back({0, interval_of(extent, {}, sizes).high - 1});
    taken.push_back(box.back().length());
  }

  /// The distinct values of the dimensions that `is_used` accepts, whatever the conditions.
  [[nodiscard]] double tuples(const std::function<bool(int)>& is_used) const {
    double count = 1;
    for (int n = 0; n < std::ssize(taken); ++n)
      count *= is_used(n) ? taken[n] : std::min(taken[n], 1.0);
    return count;
  }

  [[nodiscard]] double elements(Sizes sizes) const {
    return std::min(most, std::round(tuples([](int) { return true; }) *
                                     fraction_where(conditions, box, sizes)));
  }

  /// Grows to hold `other`. Different coordinates are taken to differ as far as they can.
  void include(const Region& other) {
    for (std::size_t n = 0; n < box.size(); ++n) {
      box[n] = {std::min(box[n].low, other.box[n].low), std::max(box[n].high, other.box[n].high)};
      const bool is_new = !contains(coordinates[n], other.coordinates[n][0]);
      taken[n] = std::min(box[n].length(),
                          is_new ? taken[n] + other.taken[n] : std::max(taken[n], other.taken[n]));
      if (is_new) coordinates[n].push_back(other.coordinates[n][0]);
    }
    std::erase_if(conditions, [&](const Expr& one) { return !contains(other.conditions, one); });
    most += other.most;
  }
};

Region whole(const graph::Tensor& tensor, Sizes sizes) {
  Region region{.coordinates = std::vector<std::vector<Expr>>(tensor.shape.size())};
  for (const Expr& extent : tensor.shape) region.add_whole(extent, sizes);
  return region;
}

// Those that mention only the indices which `is_used` accepts.
Conditions within(Conditions conditions, const std::function<bool(int)>& is_used) {
  std::erase_if(conditions, [&](const Expr& condition) {
    for (int index = 0; index <= condition->last_index; ++index) {
      if (ir::uses(condition, index) && !is_used(index)) return true;
    }
    return false;
  });
  return conditions;
}

// Where `position` goes in a tensor, from the points of `domain` at which `conditions` hold.
Region image(const Region& domain, const Conditions& conditions, std::span<const Expr> position,
             const graph::Tensor& tensor, Sizes sizes) {
  Region region = whole(tensor, sizes);
  std::vector<Expr> dimension_of(domain.box.size());
  for (int n = 0; n < std::ssize(position); ++n) {
    const Interval interval = interval_of(position[n], domain.box, sizes);
    region.box[n] = {std::max(interval.low, 0.0), std::min(interval.high, region.box[n].high)};
    region.taken[n] =
        std::min(region.box[n].length(),
                 domain.tuples([&](int axis) { return ir::uses(position[n], axis); }));
    region.coordinates[n] = {position[n]};
    if (position[n]->op == Op::index) dimension_of[position[n]->value] = ir::index(n);
  }
  region.most = domain.tuples([&](int axis) {
    return std::ranges::any_of(position, [&](const Expr& e) { return ir::uses(e, axis); });
  });
  region.conditions =
      within(conditions, [&](int axis) { return static_cast<bool>(dimension_of[axis]); });
  std::ranges::transform(region.conditions, region.conditions.begin(),
                         ir::substituting(dimension_of));
  return region;
}

Conditions with(Conditions conditions, const Expr& more) {
  for (const Expr& part : ir::conjuncts(more)) {
    if (ir::is_data_free(part) && !ir::is_true(part) && !contains(conditions, part))
      conditions.push_back(part);
  }
  return conditions;
}

/// The distinct nodes of some expressions, each with the guards that it is reached under.
class GuardedNodes {
 public:
  struct Entry {
    Expr node;
    std::vector<Conditions> guards;
    /// Not only to find or check a position.
    bool counts = false;
  };

  GuardedNodes(std::span<const Expr> values, std::span<const Expr> positions, Conditions everywhere)
      : everywhere_(std::move(everywhere)) {
    for (const Expr& value : values) visit(value, everywhere_, true);
    for (const Expr& position : positions) visit(position, everywhere_, false);
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  void visit(const Expr& node, Conditions guard, bool counts) {
    const auto [place, is_new] = places_.try_emplace(node, entries_.size());
    Entry& entry = is_new ? entries_.emplace_back(Entry{node}) : entries_[place->second];
    if (entry.guards.size() >= kMostGuards || contains(entry.guards, everywhere_))
      guard = everywhere_;
    const bool is_known = contains(entry.guards, guard);
    if (is_known && (entry.counts || !counts)) return;
    if (!is_known) entry.guards.push_back(guard);
    entry.counts |= counts;
    for (std::size_t n = 0; n < node->operands.size(); ++n) {
      const Expr inner = n == 0 ? Expr() : graph::guard_of_operand(node->op, n, node[0]);
      visit(node[n], inner ? with(guard, inner) : guard, counts && !is_access(node));
    }
  }

  Conditions everywhere_;
  std::vector<Entry> entries_;
  std::unordered_map<Expr, std::size_t> places_;
};

class Walker {
 public:
  Walker(const Graph& graph, Sizes sizes) : graph_(graph), sizes_(sizes) {}

  RequiredWork run(std::span<const int> wanted, const std::function<bool(int)>& is_given) {
    for (const int tensor : wanted) {
      needed_[tensor] = whole(graph_.tensors[tensor], sizes_);
      required_.written[tensor] = needed_[tensor].elements(sizes_);
    }
    for (int number = graph_.size() - 1; number >= 0; --number) {
      if (!needed_.contains(number)) continue;
      if (graph_.is_input(number) || is_given(number)) {
        required_.read[number] = needed_[number].elements(sizes_);
        continue;
      }
      const Region region = std::move(needed_.extract(number).mapped());
      pass_through(number, region);
      // What a scatter updates, it reads. Its base is where it lives, and is not read as such.
      const int base = graph_.stages[number].base;
      if (base >= 0 && !is_given(base)) needed_[base] = whole(graph_.tensors[base], sizes_);
      if (needed_.contains(number)) required_.read[number] = needed_[number].elements(sizes_);
    }
    return std::move(required_);
  }

 private:
  void pass_through(int number, const Region& region) {
    const Stage& stage = graph_.stages[number];
    Region domain = stage.is_in_order() && stage.scan_axis() < 0 ? region : Region();
    while (std::ssize(domain.box) < stage.rank())
      domain.add_whole(stage.axes[domain.box.size()].extent, sizes_);
    shares_.clear();
    Operations& operations = required_.operations[number];
    std::vector<Expr> values = {stage.results[0].value};
    for (const graph::Component& component : stage.reduction.components)
      values.push_back(component.initial);
    evaluate({values, stage.position, domain.conditions}, domain, operations);
    if (stage.is_scatter()) {
      required_.written[number] =
          image(domain, {}, stage.position, graph_.tensors[number], sizes_).elements(sizes_);
    }
    if (!stage.has_reduction()) return;

    for (int axis = stage.rank(); axis < stage.axis_count(); ++axis) {
      domain.add_whole(stage.axes[axis].extent, sizes_);
      const ir::Range range = unmasked_range(graph_, number, axis, [](int) { return true; });
      const Expr index = ir::index(axis);
      if (range.end != stage.axes[axis].extent)
        domain.conditions = with(domain.conditions, less(index, range.end));
      if (as_integer(range.begin) != 0)
        domain.conditions = with(domain.conditions, less_equal(range.begin, index));
      required_.has_data_masks |= !is_data_free(range.begin) || !is_data_free(range.end);
    }
    Stage plain = stage;
    for (auto& component : plain.reduction.components)
      component.element = graph::unguarded(component.element);
    evaluate({plain.elements(), {}, domain.conditions}, domain, operations);
    if (stage.is_sort()) return add_comparisons(stage, domain, operations);
    operations.add(plain.reduction, points(domain, domain.conditions, [](int) { return true; }));
  }

  void add_comparisons(const Stage& sort, const Region& domain, Operations& operations) {
    const auto value_of = [&](const Expr& extent) {
      return static_cast<double>(ir::evaluate_size(extent, sizes_));
    };
    const int axis = sort.scan_axis();
    const double each = graph::comparisons_to_sort(value_of(sort.axes[axis].extent),
                                                   value_of(sort.reduction.sorting->count));
    const Expr key = sort.elements()[0];
    operations.add(ir::make(Op::less, boolean, {key, key}),
                   each * domain.tuples([&](int other) { return other != axis; }));
  }

  void evaluate(const GuardedNodes& nodes, const Region& domain, Operations& operations) {
    for (const GuardedNodes::Entry& entry : nodes.entries()) {
      const Expr& node = entry.node;
      if (node->op == Op::read) {
        for (const Conditions& guard : entry.guards) need(node, domain, guard);
      }
      if (!entry.counts || operations_of(node) == 0) continue;
      // A value is computed once for each value of the indices that it depends on.
      const auto is_used = [&](int axis) {
        return ir::uses(node, axis) || ir::contains(node, Op::accumulator);
      };
      double times = 0;
      for (const Conditions& guard : entry.guards) times += points(domain, guard, is_used);
      operations.add(node, std::min(times, points(domain, domain.conditions, is_used)));
    }
  }

  void need(const Expr& read, const Region& domain, const Conditions& guard) {
    if (domain.tuples([](int) { return false; }) == 0) return;
    const auto tensor = static_cast<int>(read->value);
    const Region region = image(domain, guard, read->operands, graph_.tensors[tensor], sizes_);
    const auto [place, is_new] = needed_.try_emplace(tensor, region);
    if (!is_new) place->second.include(region);
  }

  double points(const Region& domain, const Conditions& guard,
                const std::function<bool(int)>& is_used) {
    const Conditions conditions = within(guard, is_used);
    const auto [share, is_new] = shares_.try_emplace(ir::make(Op::tuple, i64, conditions));
    if (is_new) share->second = fraction_where(conditions, domain.box, sizes_);
    return std::round(domain.tuples(is_used) * share->second);
  }

  const Graph& graph_;
  Sizes sizes_;
  std::map<int, Region> needed_;
  /// Of the stage at hand.
  std::unordered_map<Expr, double> shares_;
  RequiredWork required_;
};

}  // namespace

RequiredWork required_work_of(const Graph& graph, std::span<const std::int64_t> sizes,
                              std::span<const int> wanted,
                              const std::function<bool(int)>& is_given) {
  return Walker(graph, sizes).run(wanted, is_given);
}

}  // namespace kiln::analysis
