#include "planner/folding.h"

#include <algorithm>
#include <set>

#include "graph/contraction.h"
#include "graph/guards.h"
#include "graph/instruction_counts.h"
#include "ir/algebra/build.h"
#include "planner/scheduled_graph.h"
#include "support/types.h"

namespace kiln::planner {
namespace {

using Kind = schedules::Placement::Kind;

// A table of costly values may be this large, however little it is made from.
constexpr double kLargestTable = 4 << 20;
// The instructions of an operation that is slower than loading its result, as a division is.
constexpr double kCostly = 5;

// Whether some costly operation gives another value at each point of `axes`, a set of bits.
bool is_costly(std::span<const Expr> roots, std::uint64_t axes) {
  bool found = false;
  ir::for_each_node(roots, [&](const Expr& node) {
    found |= is_float(node->type) && (node->indices & axes) == axes &&
             graph::instructions(node) >= kCostly;
  });
  return found;
}

std::uint64_t long_axes(const Stage& stage) {
  std::uint64_t axes = 0;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (as_integer(stage.axes[axis].extent) != 1) axes |= 1ULL << axis;
  }
  return axes;
}

double bytes_of(const Problem& problem, const graph::Tensor& tensor) {
  return typical_elements(problem, tensor) * static_cast<double>(size_of(tensor.type));
}

// Finds the stages that run at binding. It starts from all that could, and hands back to the calls
// those that they would have to keep and should not, with all that follows from that.
class Folder {
 public:
  Folder(const Problem& problem, const Graph& graph, const Placements& placements,
         std::span<const JointSums> joints, const ScheduledGraph* packer)
      : problem_(problem),
        graph_(graph),
        consumers_(graph.consumers()),
        partners_(graph.size()),
        is_prepared_(graph.size()),
        is_worth_keeping_(graph.size()),
        bytes_to_read_(graph.size()) {
    std::set<int> joined;
    for (const JointSums& joint : joints) {
      for (const JointSums::Sum& sum : joint.sums) joined.insert(sum.stage);
      for (const auto& [stage, axes] : joint.shared) joined.insert(stage);
    }
    for (int stage = 0; stage < graph.size(); ++stage) {
      if (graph.is_input(stage) && graph.is_constant(stage)) {
        is_prepared_[stage] = is_worth_keeping_[stage] = true;
        bytes_to_read_[stage] = bytes_of(problem, graph.tensors[stage]);
      }
      if (!graph.stages[stage].is_live()) continue;
      find_partners(stage, placements[stage]);
      is_prepared_[stage] = !joined.contains(stage) && could_be_prepared(stage);
      if (is_prepared_[stage]) weigh(stage);
      if (packer != nullptr &&
          (stage >= packer->graph.size() || !packer->graph.stages[stage].prepared))
        is_worth_keeping_[stage] = false;
    }
    hand_back();
  }

  [[nodiscard]] bool is_prepared(int stage) const {
    return is_prepared_[stage] && !graph_.is_input(stage);
  }

  [[nodiscard]] bool is_read_by_calls(int stage) const {
    return std::ranges::any_of(consumers_[stage], [&](int other) { return !is_prepared_[other]; });
  }

 private:
  // Stages that must share their loops run at the same time.
  void find_partners(int stage, const StagePlacement& placement) {
    std::vector<int> partners;
    if (placement.kind == Kind::fused) partners.push_back(placement.consumer);
    if (placement.kind == Kind::inlined && graph_.stages[stage].has_reduction())
      partners = consumers_[stage];
    if (graph_.stages[stage].running_max >= 0) partners.push_back(graph_.stages[stage].running_max);
    for (const int partner : partners) {
      if (!graph_.stages[partner].is_live()) continue;
      partners_[stage].push_back(partner);
      partners_[partner].push_back(stage);
    }
  }

  // Binding reports no faults, so it checks no positions.
  [[nodiscard]] bool could_be_prepared(int number) const {
    const Stage& stage = graph_.stages[number];
    if (stage.pinned || graph_.is_output(number) ||
        !std::ranges::all_of(graph_.producers(number), [&](int p) { return is_prepared_[p]; }))
      return false;
    std::vector<Expr> roots = stage.expressions();
    for (const Axis& axis : stage.axes) roots.push_back(axis.extent);
    if (stage.is_sort()) roots.push_back(stage.reduction.sorting->count);
    for (const Component& component : stage.reduction.components) roots.push_back(component.merge);
    return std::ranges::none_of(roots, [](const Expr& e) { return contains(e, Op::require); }) &&
           is_known_when_bound(graph_, roots);
  }

  void weigh(int number) {
    const Stage& stage = graph_.stages[number];
    const double own = bytes_of(problem_, graph_.tensors[number]);
    double sources = 0;
    for (const int producer : graph_.producers(number)) sources += bytes_to_read_[producer];
    const bool is_table = own <= kLargestTable &&
                          (stage.has_reduction() || is_costly(stage.epilogue(), long_axes(stage)));
    is_worth_keeping_[number] =
        own <= sources || is_table || (stage.has_reduction() && own <= bytes_beside(number));
    bytes_to_read_[number] = is_worth_keeping_[number] ? own : sources;
  }

  // The most bytes of constants that a reader takes besides this stage. It will be folded into
  // those, as A @ B is into W in W + A @ B.
  [[nodiscard]] double bytes_beside(int stage) const {
    double most = 0;
    for (const int consumer : consumers_[stage]) {
      for (const int other : graph_.producers(consumer)) {
        if (other < stage && is_prepared_[other]) most = std::max(most, bytes_to_read_[other]);
      }
    }
    return most;
  }

  void hand_back() {
    std::vector<int> pending;
    for (int stage = 0; stage < graph_.size(); ++stage) {
      if (graph_.stages[stage].is_live() && !is_prepared_[stage]) pending.push_back(stage);
    }
    const auto demote = [&](int stage) {
      if (is_prepared_[stage]) pending.push_back(stage);
      is_prepared_[stage] = false;
    };
    while (!pending.empty()) {
      const int stage = pending.back();
      pending.pop_back();
      for (const int consumer : consumers_[stage]) demote(consumer);
      for (const int partner : partners_[stage]) demote(partner);
      for (const int producer : graph_.producers(stage)) {
        if (!is_worth_keeping_[producer]) demote(producer);
      }
    }
  }

  const Problem& problem_;
  const Graph& graph_;
  std::vector<std::vector<int>> consumers_;
  std::vector<std::vector<int>> partners_;
  /// These three count the constant inputs too.
  std::vector<bool> is_prepared_;
  std::vector<bool> is_worth_keeping_;
  /// What a call that needs the tensor has to read: the tensor, or else what it is made from.
  std::vector<double> bytes_to_read_;
};

bool has_binding(const Graph& graph) {
  return std::ranges::any_of(std::span(graph.program->tensors).first(graph.program->input_count),
                             &ir::TensorInfo::constant);
}

}  // namespace

Placements keep_costly_constants(const Problem& problem, const Graph& graph, Placements placements,
                                 const ScheduledGraph* packer) {
  if (!has_binding(graph)) return placements;
  const Folder folder(problem, graph, placements, {}, packer);
  // Both pass from a stage to those that it would be inlined into.
  std::vector<bool> costly(graph.size());
  std::vector<bool> follows_fusion(graph.size());
  for (int number = 0; number < graph.size(); ++number) {
    if (!folder.is_prepared(number)) continue;
    const Stage& stage = graph.stages[number];
    costly[number] = stage.has_reduction() || is_costly(stage.epilogue(), 0);
    for (const int producer : graph.producers(number)) {
      if (costly[producer]) costly[number] = true;
      if (follows_fusion[producer] || placements[producer].kind == Kind::fused)
        follows_fusion[number] = true;
    }
    // A reduction is never inlined, and a scalar is hoisted out of all loops as it is.
    if (costly[number] && !stage.has_reduction() && long_axes(stage) != 0 &&
        !follows_fusion[number] && !placements[number].kind && folder.is_read_by_calls(number))
      placements[number].kind = Kind::in_memory;
  }
  return placements;
}

Graph fold_stages(Graph graph, const Problem& problem, const Placements& placements,
                  std::span<const JointSums> joints, const ScheduledGraph* packer) {
  if (!has_binding(graph)) return graph;
  const Folder folder(problem, graph, placements, joints, packer);
  for (int stage = 0; stage < graph.size(); ++stage)
    graph.stages[stage].prepared = folder.is_prepared(stage);
  return graph;
}

bool is_known_when_bound(const Graph& graph, std::span<const Expr> roots) {
  const auto is_a_dimension = [&](const Expr& size) {
    for (int input = 0; input < graph.program->input_count; ++input) {
      const std::vector<Expr>& shape = graph.program->tensors[input].shape;
      if (graph.is_constant(input) && std::ranges::find(shape, size) != shape.end()) return true;
    }
    return false;
  };
  return has_binding(graph) &&
         std::ranges::all_of(graph::find_all(Op::size, roots), is_a_dimension);
}

bool can_be_prepared(const Graph& graph, const Stage& stage, const Expr& expr) {
  const auto is_constant = [&](const Expr& read) {
    return graph.is_constant(static_cast<int>(read->value));
  };
  if (!has_binding(graph) || contains(expr, Op::accumulator) || contains(expr, Op::previous) ||
      !std::ranges::all_of(reads_in({&expr, 1}), is_constant))
    return false;
  std::vector<Expr> roots = {expr};
  // Only its own axes are sure to have points.
  std::vector<Axis> axes = stage.axes;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (!uses(expr, axis)) axes[axis].extent = ir::integer(1);
    roots.push_back(axes[axis].extent);
  }
  return is_known_when_bound(graph, roots) && graph::is_safe(expr, graph, graph::facts_of(axes));
}

bool is_foldable(const Problem& problem, const Graph& graph, const Stage& stage, const Expr& expr) {
  if (!is_float(expr->type) || expr->op == Op::read || expr->last_index < 0 ||
      graph::narrowed(expr) != expr || !can_be_prepared(graph, stage, expr))
    return false;
  double sources = 0;
  for (const Expr& read : reads_in({&expr, 1})) {
    sources +=
        std::min(distinct_values(problem, stage, read) * static_cast<double>(size_of(read->type)),
                 bytes_of(problem, graph.tensors[read->value]));
  }
  const double own =
      distinct_values(problem, stage, expr) * static_cast<double>(size_of(expr->type));
  return own <= sources || (own <= kLargestTable && is_costly({&expr, 1}, expr->indices));
}

bool widens_constants(const Graph& graph, const Expr& expr) {
  if (graph::packing_of(expr) > 1) return false;
  bool has_narrow = false;
  for (const Expr& read : reads_in({&expr, 1})) {
    if (!graph.is_constant(static_cast<int>(read->value))) return false;
    if (read->indices != expr->indices) continue;
    // The scales of groups of weights are wide, but few.
    if (size_of(read->type) >= size_of(expr->type) && !contains(read, Op::div)) return false;
    has_narrow |= size_of(read->type) < size_of(expr->type);
  }
  return has_narrow;
}

double distinct_values(const Problem& problem, const Stage& stage, const Expr& expr) {
  double count = 1;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (uses(expr, axis))
      count *= static_cast<double>(typical_value(problem, stage.axes[axis].extent));
  }
  return count;
}

}  // namespace kiln::planner
