#include "planner/merging.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "graph/combiners.h"
#include "graph/common_reductions.h"
#include "graph/seams.h"
#include "graph/stepped_sums.h"
#include "graph/unit_axes.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"

namespace kiln::planner {
namespace {

// How many later stages are looked at for a sibling, and how many values one nest may carry.
constexpr int kSiblingWindow = 24;
constexpr std::size_t kMostValues = 6;

class Merger {
 public:
  Merger(Graph& graph, const Placements& placements, const MergeLimits& limits, DecisionLog& log)
      : graph_(graph),
        placements_(placements),
        limits_(limits),
        log_(log),
        is_running_max_(graph.size()) {
    for (const StagePlacement& placement : placements) keeps_loops_.push_back(placement.keep);
    for (const std::vector<int>& list : graph.consumers())
      consumers_.emplace_back(list.begin(), list.end());
    for (int stage = 0; stage < graph.size(); ++stage)
      recomputed_.push_back(graph::recomputed_tensor(graph, stage));
    for (const Stage& stage : graph_.stages) {
      if (stage.is_live() && stage.running_max >= 0) is_running_max_[stage.running_max] = true;
    }
  }

  void run() {
    // Reductions get their unit axes back first, so that siblings have the same ones.
    for (int view = 0; view < graph_.size(); ++view) {
      const int source = with_units_added(graph_, graph_.stages[view]);
      if (source < 0 || !graph_.stages[source].has_reduction() ||
          consumers_[source] != std::set{view})
        continue;
      if (placements_[source].kind) {
        place(source);
      } else {
        try_merge(source, view, true);
      }
    }
    for (int stage = 0; stage < graph_.size(); ++stage) {
      if (graph_.stages[stage].is_live()) place(stage);
    }
  }

 private:
  void place(int number) {
    const StagePlacement& placement = placements_[number];
    const int first_consumer = consumers_[number].empty() ? -1 : *consumers_[number].begin();
    if (placement.kind == schedules::Placement::Kind::inlined) {
      const auto axes =
          consumers_[number].size() == 1 ? match(number, first_consumer) : std::nullopt;
      if (!axes)
        refuse(graph_, placements_, number,
               "a reduction can be inlined only into a single consumer that reads each "
               "element once; use fuse_into or in_memory");
      merge(number, first_consumer, *axes);
    } else if (placement.kind == schedules::Placement::Kind::fused &&
               !placement.said->placement->at) {
      // Two stages that each say where their vectors run are two loop nests.
      const auto& hosts = placements_[placement.consumer].said;
      if (placement.said->vectorize && hosts && hosts->vectorize) return;
      if (const auto axes = match(number, placement.consumer))
        merge(number, placement.consumer, *axes);
    } else if (!placement.kind &&
               !(first_consumer >= 0 && try_merge(number, first_consumer, true))) {
      const int end =
          std::min(first_consumer >= 0 ? first_consumer : graph_.size(), number + kSiblingWindow);
      for (int other = number + 1; other < end && !try_merge(number, other, false); ++other) {
      }
    }
  }

  bool try_merge(int number, int host, bool is_consumer) {
    const Stage& stage = graph_.stages[number];
    const Stage& other = graph_.stages[host];
    // The results of one loop would each take all of its steps again.
    const bool is_same_loop = stage.reduction.ordered && stage.reduction.sequential &&
                              stage.reduction.components.size() > 1 &&
                              stage.reduction.components == other.reduction.components;
    if (!other.is_live() || (!is_consumer && !is_same_loop && !share_a_pass(stage, other)))
      return false;
    // Unless it was part of the host's own definition, each keeps the loops that it was given.
    if (keeps_loops_[host] && keeps_loops_[number]) return false;
    if (keeps_loops_[host] && stage.parent != host && (other.has_reduction() || !is_consumer))
      return false;
    if (!stage.has_reduction() && other.has_reduction()) return false;
    if (!is_same_loop && is_too_large(stage, other)) return false;
    const auto axes = match(number, host);
    // Each part of a wide concatenation would have its own copy of the host.
    if (!axes || !seams_if_wide(stage).empty()) return false;
    const bool plain_epilogue = is_consumer && !other.has_reduction();
    if (!plain_epilogue && !log_.decide(number, fmt::format("merge.{}", host), true)) return false;
    merge(number, host, *axes);
    if (keeps_loops_[number]) keeps_loops_[host] = true;
    return true;
  }

  // A loop may take its epilogue, however many components it has.
  static bool is_too_large(const Stage& a, const Stage& b) {
    return count_nodes(a.expressions()) + count_nodes(b.expressions()) > kComfortableStage ||
           (a.reduction.components.size() + b.reduction.components.size() > kMostValues &&
            (b.has_reduction() || !a.reduction.sequential)) ||
           a.results.size() + b.results.size() > kMostValues;
  }

  // Whether both go through the same tensor in the same way, once.
  static bool share_a_pass(const Stage& a, const Stage& b) {
    if (a.axis_count() != b.axis_count() || a.rank() != b.rank()) return false;
    const std::vector<Expr> others = reads_in(b.expressions());
    return std::ranges::any_of(reads_in(a.expressions()), [&](const Expr& read) {
      for (int axis = 0; axis < a.axis_count(); ++axis) {
        if (!uses(read, axis) && !is_unit(a.axes[axis])) return false;
      }
      return std::ranges::any_of(others, [&](const Expr& other) {
        return other->value == read->value && at_origin(b, other) == at_origin(a, read);
      });
    });
  }

  [[nodiscard]] std::vector<Expr> reads_of(int number, std::span<const Expr> roots) const {
    std::vector<Expr> reads = reads_in(roots);
    std::erase_if(reads,
                  [&](const Expr& read) { return graph_.tensors[read->value].producer != number; });
    return reads;
  }

  // The host's axis for each of the stage's, if the two can be one nest.
  [[nodiscard]] std::optional<std::vector<int>> match(int number, int host) const {
    const Stage& stage = graph_.stages[number];
    const Stage& other = graph_.stages[host];
    if (!other.is_live() || !stage.is_in_order() || !other.is_in_order() || stage.pinned)
      return std::nullopt;
    // Its results have another shape than its axes.
    if (stage.is_partial_sort() || other.is_partial_sort()) return std::nullopt;
    if (!limits_.allow(number, host, consumers_[number] == std::set{host})) return std::nullopt;
    if (is_running_max_[number] || is_running_max_[host] || !reductions_agree(stage, other))
      return std::nullopt;
    if (stage.has_reduction() && other.has_reduction() && recomputed_[number] != recomputed_[host])
      return std::nullopt;
    if (!consumers_[number].empty() && *consumers_[number].begin() < host) return std::nullopt;
    if (other.pinned && !kept_results(number, host).empty()) return std::nullopt;
    if (count_nodes(stage.expressions()) + count_nodes(other.expressions()) > kLargestStage)
      return std::nullopt;

    Stage without_results = other;
    without_results.results.clear();
    if (!reads_of(number, without_results.expressions()).empty()) return std::nullopt;
    const std::vector<Expr> reads = reads_of(number, other.expressions());
    const std::vector<Expr> position =
        reads.empty() ? graph::identity(stage.rank()) : reads[0]->operands;
    if (std::ranges::any_of(
            reads, [&](const Expr& read) { return !are_same(other, read->operands, position); }))
      return std::nullopt;

    std::vector<int> axes;
    for (int axis = 0; axis < stage.rank(); ++axis) {
      const int target = position[axis]->op == Op::index   ? static_cast<int>(position[axis]->value)
                         : as_integer(position[axis]) == 0 ? spare_unit(other, position, axes)
                                                           : other.rank();
      if (target >= other.rank() || std::ranges::find(axes, target) != axes.end() ||
          other.axes[target].extent != stage.axes[axis].extent) {
        return std::nullopt;
      }
      if (stage.has_reduction() && other.has_reduction() &&
          other.axes[target].role != stage.axes[axis].role)
        return std::nullopt;
      axes.push_back(target);
    }
    for (int axis = 0; axis < other.rank(); ++axis) {
      if (std::ranges::find(axes, axis) != axes.end()) continue;
      if (!is_unit(other.axes[axis]) || other.axes[axis].role != Role::free) return std::nullopt;
    }
    // All of a nest's results have its axes for dimensions.
    const bool same_axes = stage.rank() == other.rank() && std::ranges::is_sorted(axes);
    if (!same_axes && !kept_results(number, host).empty()) return std::nullopt;
    for (int axis = stage.rank(); axis < stage.axis_count(); ++axis)
      axes.push_back(other.rank() + axis - stage.rank());
    return axes;
  }

  // The host's first unit axis that is neither in `position` nor `taken`, or else its rank.
  static int spare_unit(const Stage& host, std::span<const Expr> position,
                        std::span<const int> taken) {
    int axis = 0;
    while (axis < host.rank() &&
           (!is_unit(host.axes[axis]) || std::ranges::count(taken, axis) > 0 ||
            std::ranges::count(position, ir::index(axis)) > 0))
      ++axis;
    return axis;
  }

  static bool reductions_agree(const Stage& a, const Stage& b) {
    if (!a.has_reduction() || !b.has_reduction()) return true;
    if (a.is_sort() || b.is_sort()) return false;
    if (graph::is_stepped(a.reduction) || graph::is_stepped(b.reduction)) return false;
    return a.reduction.ordered == b.reduction.ordered &&
           a.reduction.sequential == b.reduction.sequential && a.running_max == b.running_max &&
           std::ranges::equal(std::span(a.axes).subspan(a.rank()),
                              std::span(b.axes).subspan(b.rank()), {}, &Axis::extent,
                              &Axis::extent);
  }

  // Those that something besides the host needs.
  [[nodiscard]] std::vector<Result> kept_results(int number, int host) const {
    std::vector<Result> kept = graph_.stages[number].results;
    std::erase_if(kept, [&](const Result& result) {
      return !graph_.is_output(result.tensor) &&
             std::ranges::none_of(consumers_[number], [&](int consumer) {
               const Stage& stage = graph_.stages[consumer];
               return consumer != host &&
                      std::ranges::any_of(reads_in(stage.expressions()),
                                          [&](auto& r) { return r->value == result.tensor; });
             });
    });
    return kept;
  }

  // Gives the number of the first component. A reduction that the host has already is not added
  // again.
  static int add_reduction(Reduction& reduction, const Reduction& added) {
    const auto count = static_cast<int>(added.components.size());
    for (int first = 0;; ++first) {
      std::vector<Component> moved;
      moved.reserve(count);
      for (const Component& component : added.components)
        moved.push_back(graph::renumbered(component, first));
      if (first == std::ssize(reduction.components))
        reduction.components.insert(reduction.components.end(), moved.begin(), moved.end());
      if (first + count <= std::ssize(reduction.components) &&
          std::equal(moved.begin(), moved.end(), reduction.components.begin() + first))
        return first;
    }
  }

  void merge(int number, int host, const std::vector<int>& axes) {
    const std::vector<Result> kept = kept_results(number, host);
    for (const int producer : graph_.producers(number)) {
      consumers_[producer].erase(number);
      consumers_[producer].insert(host);
    }
    consumers_[host].merge(consumers_[number]);
    consumers_[host].erase(host);

    Stage stage = graph_.stages[number];
    Stage& other = graph_.stages[host];
    std::vector<Expr> renamed;
    renamed.reserve(axes.size());
    for (const int axis : axes) renamed.push_back(ir::index(axis));
    stage.rewrite(ir::substituting(renamed));
    if (stage.has_reduction()) {
      if (!other.has_reduction())
        other.axes.insert(other.axes.end(), stage.axes.begin() + stage.rank(), stage.axes.end());
      if (stage.scan_axis() >= 0) other.axes[axes[stage.scan_axis()]].role = Role::scan;
      other.reduction.ordered = stage.reduction.ordered;
      other.reduction.sequential = stage.reduction.sequential;
      other.reduction.sorting = stage.reduction.sorting;
      other.running_max = stage.running_max;
      recomputed_[host] = recomputed_[number];
      const int first = add_reduction(other.reduction, stage.reduction);
      stage.rewrite(ir::replacing(Op::accumulator, [&](const Expr& e) {
        return graph::accumulator(first + static_cast<int>(e->value), e->type);
      }));
    }
    other.rewrite(ir::replacing(Op::read, [&](const Expr& read) {
      const auto result = std::ranges::find(stage.results, read->value, &Result::tensor);
      return result == stage.results.end() ? Expr() : result->value;
    }));
    for (const Result& result : stage.results) {
      if (std::ranges::find(kept, result.tensor, &Result::tensor) == kept.end()) continue;
      other.results.push_back(result);
      graph_.tensors[result.tensor].producer = host;
    }
    graph_.stages[number].results.clear();
    graph_.stages[number].removal = {graph::Removal::Kind::merged, host, axes};
  }

  Graph& graph_;
  const Placements& placements_;
  const MergeLimits& limits_;
  DecisionLog& log_;
  /// StagePlacement::keep, of a stage or of any that has been merged into it unasked.
  std::vector<bool> keeps_loops_;
  std::vector<std::set<int>> consumers_;
  std::vector<bool> is_running_max_;
  /// Of the reduction that a stage has now, which may have come from another.
  std::vector<int> recomputed_;
};

}  // namespace

Graph merge_stages(Graph graph, const Placements& placements, const MergeLimits& limits,
                   DecisionLog& log) {
  Merger(graph, placements, limits, log).run();
  return graph;
}

}  // namespace kiln::planner
