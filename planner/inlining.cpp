#include "planner/inlining.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "graph/combiners.h"
#include "graph/seams.h"
#include "graph/unit_axes.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"

namespace kiln::planner {
namespace {

// What storing a value and loading it again costs, in instructions.
constexpr double kRoundTrip = 4;
// Each part of a wide concatenation may have its own copy of a consumer with so many operations.
constexpr int kLightStage = 10;

bool is_injective(const Expr& read) {
  return std::ranges::all_of(read->operands,
                             [](const Expr& e) { return ir::Affine(e).terms.size() <= 1; });
}

class Inliner {
 public:
  Inliner(Graph& graph, const Problem& problem, const Placements& placements, DecisionLog& log)
      : graph_(graph), problem_(problem), placements_(placements), log_(log), sizes_(graph.size()) {
    for (const std::vector<int>& list : graph.consumers())
      consumers_.emplace_back(list.begin(), list.end());
    for (int stage = 0; stage < graph_.size(); ++stage) {
      sizes_[stage] = count_nodes(graph_.stages[stage].expressions());
      is_epilogue_.push_back(follows_a_reduction(stage));
    }
  }

  // Consumers first, so that uses which have come together in one expression count as one.
  void run() {
    for (int stage = graph_.size() - 1; stage >= 0; --stage) {
      if (graph_.stages[stage].is_live() && should_inline(stage)) inline_everywhere(stage);
    }
  }

 private:
  // Such a stage is computed from a reduction's registers, with no round trip to save.
  [[nodiscard]] bool follows_a_reduction(int number) const {
    const Stage& stage = graph_.stages[number];
    return !stage.has_reduction() &&
           std::ranges::any_of(reads_in(stage.expressions()), [&](const Expr& read) {
             const auto producer = static_cast<int>(read->value);
             return producer != number && consumers_[producer].size() == 1 &&
                    long_rank(graph_.stages[producer]) == long_rank(stage) && is_injective(read) &&
                    (graph_.stages[producer].has_reduction() || is_epilogue_[producer]);
           });
  }

  // It gives a reduction back its unit axes. With them, the reduction can merge into its first
  // consumer and still be stored for the others.
  [[nodiscard]] bool completes_a_reduction(int number) const {
    const Stage& stage = graph_.stages[number];
    const int source = with_units_added(graph_, stage);
    if (source < 0 || consumers_[number].size() < 2 || consumers_[source].size() > 1) return false;
    const Stage& reduction = graph_.stages[source];
    const Stage& first = graph_.stages[*consumers_[number].begin()];
    // A maximum may be a running one, which merges with nothing.
    return reduction.has_reduction() && reduction.running_max < 0 &&
           !graph::merges_by(Op::max, reduction.reduction, 0) && !first.has_reduction() &&
           long_rank(first) == long_rank(stage);
  }

  // A wide concatenation is fast only as a map that is cut at its seams. Anywhere else, each vector
  // would load from all of its parts.
  [[nodiscard]] bool would_hide_seams(int number) const {
    const std::vector<graph::Seam> seams = seams_if_wide(graph_.stages[number]);
    if (seams.empty()) return false;
    return std::ranges::any_of(consumers_[number], [&](int consumer) {
      const Stage& host = graph_.stages[consumer];
      const bool is_light = !host.has_reduction() && !host.is_scatter() &&
                            sizes_[consumer] <= kLightStage &&
                            total_instructions(host.expressions()) <= kLightStage;
      return std::ranges::any_of(reads_in(host.expressions()), [&](const Expr& read) {
        if (read->value != number || read[seams[0].axis]->op == Op::constant) return false;
        const ir::Affine position(read[seams[0].axis]);
        return !is_light || position.terms.size() != 1 || position.terms[0].atom->op != Op::index;
      });
    });
  }

  bool should_inline(int number) {
    const Stage& stage = graph_.stages[number];
    const StagePlacement& placement = placements_[number];
    // An inlined reduction runs in its consumer's registers, which is merging.
    if (stage.has_reduction()) return false;
    const bool possible = !graph_.is_output(number) && !stage.pinned;
    if (placement.kind == schedules::Placement::Kind::inlined) {
      if (!possible)
        refuse(graph_, placements_, number, "an output or a scatter cannot be inlined");
      if (!fits(number, kLargestStage))
        refuse(graph_, placements_, number,
               fmt::format("inlining it makes an expression of more than {} operations",
                           kLargestStage));
      return true;
    }
    if (!possible || placement.kind || placement.keep || !fits(number, kComfortableStage) ||
        would_overwrite(number))
      return false;

    if (has_tangled_position(number) || completes_a_reduction(number) || would_hide_seams(number))
      return false;

    const std::vector<Expr> value = {stage.results[0].value};
    const std::vector<Expr> reads = reads_in(value);
    const double cost =
        total_instructions(value) + std::max(0.0, static_cast<double>(reads.size()) - 1);
    const Uses uses = count_uses(number);
    if (cost == 0 || uses.repeats <= 1.01) return true;
    log_.note({.stage = number, .kind = Reason::Kind::recomputed, .ratio = uses.repeats});
    if (is_epilogue_[number] || uses.overlapping_operand) return false;
    // An operand of a product is evaluated while it is packed.
    if (uses.reads == 1 && uses.operand) return true;

    // What is made of smaller things, as a table of differences is, costs more to store than to
    // make.
    const bool expands =
        std::ranges::none_of(reads, [&](const Expr& read) { return uses_all(read, stage); }) &&
        long_rank(stage) > 1;
    const double waste = cost * (expands ? std::min(uses.repeats - 1, 2.0) / 8 : uses.repeats - 1);
    return waste < 8 * kRoundTrip && log_.decide(number, "inline", waste <= kRoundTrip);
  }

  static bool uses_all(const Expr& read, const Stage& stage) {
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (!ir::uses(read, axis) && !is_unit(stage.axes[axis])) return false;
    }
    return true;
  }

  struct Uses {
    /// How often each element would be evaluated.
    double repeats = 0;
    int reads = 0;
    /// A reduction reads it again for each value of some axis; and through a sliding window.
    bool operand = false;
    bool overlapping_operand = false;
  };

  [[nodiscard]] Uses count_uses(int number) const {
    Uses uses;
    double volume = 1;
    for (const std::int64_t extent : typical_extents(problem_, graph_.stages[number]))
      volume *= static_cast<double>(extent);
    for (const int consumer : consumers_[number]) {
      const Stage& stage = graph_.stages[consumer];
      const std::vector<std::int64_t> extents = typical_extents(problem_, graph_.stages[consumer]);
      for (const Expr& read : reads_in(stage.expressions())) {
        if (read->value != number) continue;
        const bool in_reduction = read->last_index >= stage.rank();
        double evaluations = 1;
        double reuse = 1;
        // Axes after the last that it uses are inner loops, which it is hoisted out of. A register
        // tile covers a very short axis.
        for (int axis = 0; axis <= read->last_index; ++axis) {
          const auto extent = static_cast<double>(extents[axis]);
          if (ir::uses(read, axis)) {
            evaluations *= extent;
          } else if (!in_reduction || as_integer(stage.axes[axis].extent).value_or(5) > 4) {
            reuse *= extent;
          }
        }
        ++uses.reads;
        uses.repeats += evaluations * reuse / volume;
        uses.operand |= in_reduction && reuse > 1;
        uses.overlapping_operand |= in_reduction && reuse > 1 && !is_injective(read);
      }
    }
    return uses;
  }

  // Positions that are computed from positions, over and over, are slow to analyse and to evaluate.
  [[nodiscard]] bool has_tangled_position(int number) const {
    constexpr int kTallestPosition = 20;
    return std::ranges::any_of(consumers_[number], [&](int consumer) {
      return std::ranges::any_of(
          reads_in(graph_.stages[consumer].expressions()), [&](const Expr& read) {
            return read->value == number && read->height > kTallestPosition &&
                   std::ranges::all_of(read->operands, ir::is_data_free);
          });
    });
  }

  // A scatter that reads what it updates in place would need a copy of all of it.
  [[nodiscard]] bool would_overwrite(int number) const {
    if (std::ranges::none_of(consumers_[number],
                             [&](int c) { return graph_.stages[c].is_scatter(); }))
      return false;
    const std::vector<int> producers = graph_.producers(number);
    return std::ranges::any_of(graph_.program->outputs, [&](const ir::OutputInfo& output) {
      return std::ranges::binary_search(producers, output.in_place);
    });
  }

  [[nodiscard]] int growth(int number, int consumer) const {
    const std::vector<Expr> reads = reads_in(graph_.stages[consumer].expressions());
    return (sizes_[number] - 1) * static_cast<int>(std::ranges::count_if(
                                      reads, [&](auto& r) { return r->value == number; }));
  }

  [[nodiscard]] bool fits(int number, int limit) const {
    return std::ranges::all_of(consumers_[number], [&](int consumer) {
      const int added = growth(number, consumer);
      return added <= 0 || sizes_[consumer] + added <= limit;
    });
  }

  void inline_everywhere(int number) {
    const Expr value = graph_.value_of(number);
    auto replace = ir::replacing(Op::read, [&](const Expr& read) {
      return read->value == number ? ir::substituting(read->operands)(value) : Expr();
    });
    const std::vector<int> producers = graph_.producers(number);
    for (const int consumer : consumers_[number]) {
      graph_.stages[consumer].rewrite(std::ref(replace));
      sizes_[consumer] = count_nodes(graph_.stages[consumer].expressions());
      for (const int producer : producers) consumers_[producer].insert(consumer);
    }
    for (const int producer : producers) consumers_[producer].erase(number);
    graph_.stages[number].results.clear();
    graph_.stages[number].removal = {graph::Removal::Kind::inlined};
  }

  Graph& graph_;
  const Problem& problem_;
  const Placements& placements_;
  DecisionLog& log_;
  std::vector<std::set<int>> consumers_;
  std::vector<int> sizes_;
  std::vector<bool> is_epilogue_;
};

}  // namespace

Graph inline_stages(Graph graph, const Problem& problem, const Placements& placements,
                    DecisionLog& log) {
  Inliner(graph, problem, placements, log).run();
  // What has come together may simplify, and some reads may vanish with that.
  std::vector<int> kept;
  for (int stage = 0; stage < graph.size(); ++stage) {
    if (graph.stages[stage].is_live()) kept.push_back(stage);
  }
  for (const int stage : kept) graph.stages[stage].simplify();
  graph.drop_unneeded();
  for (const int stage : kept) {
    if (!graph.stages[stage].is_live())
      graph.stages[stage].removal = {graph::Removal::Kind::unread};
  }
  return graph;
}

}  // namespace kiln::planner
