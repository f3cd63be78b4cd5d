#include "planner/packing.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>

#include "graph/guards.h"
#include "ir/algebra/simplify.h"
#include "planner/companions.h"
#include "planner/constant_panels.h"
#include "planner/folding.h"

namespace kiln::planner {
namespace {

using Packing = schedules::Staging::Kind;

// Packs the operands of one stage. It reads the group as it was formed, and adds to `scheduled`.
class Packer {
 public:
  Packer(ScheduledGraph& scheduled, const Group& group, int number, const DevicePlanner& device)
      : scheduled_(scheduled),
        group_(group),
        graph_(group.graph()),
        device_(device),
        number_(number),
        stage_(group.stage(number)),
        nest_(group.nest(number)),
        region_(number == group.root() ? group.extents(number)
                                       : group.widths(number, group.outer_block())),
        loops_(nest_.loops()),
        operands_(device.operands_of(group, number)) {}

  /// Gives the new stages.
  std::vector<int> run(DecisionLog& log) {
    check_given();
    const bool reduces = stage_.axis_count() > stage_.rank();
    std::vector<int> copies;
    std::unordered_map<Expr, Expr> replacements;
    for (int n = 0; n < std::ssize(operands_); ++n) {
      const Operand& operand = operands_[n];
      const schedules::Staging* given = given_for(operand);
      if (given == nullptr && !reduces && !is_constant(group_, operand)) continue;
      const PackingSite site = site_of(n);
      schedules::Staging staging =
          given != nullptr ? *given : schedules::Staging{.kind = Packing::in_place};
      if (given == nullptr && !nest_.online)
        staging.kind = device_.choose_packing(group_, site, log);
      if (given == nullptr && !reduces && staging.kind == Packing::in_place) continue;
      staging.tensor = {.number = static_cast<int>(operand.read->value)};
      staging.along = distinguishing_axis(operand);
      scheduled_.nests[number_].stagings.push_back(staging);
      if (staging.kind == Packing::in_place ||
          (staging.kind == Packing::once && is_left_to_panels(operand)))
        continue;

      CopyLayout layout = device_.lay_out_copy(group_, site, staging.kind, {axes_of(operand)});
      if (layout.panel_width > 0 && staging.kind == Packing::once && is_constant(group_, operand)) {
        // Whatever the tile is, so that every kernel which reads this constant packs the same
        // bytes.
        const int width = panel_width(device_, operand.expr->type,
                                      stage_.axes[nest_.vector_axis].extent, nest_.lanes);
        layout.panel_width = layout.vector_tile = width;
      }
      copies.push_back(add_stage(operand, layout.axes));
      scheduled_.nests.push_back(schedule_copy(copies.back(), operand, staging, layout));
      std::vector<Expr> position;
      for (const int axis : layout.axes)
        position.push_back(ir::index(axis) / operand.grain_of(axis));
      if (const Expr earlier = read_of_equal_copy(copies.back(), position)) {
        replacements[operand.expr] = earlier;
        remove_last(copies);
      } else {
        replacements[operand.expr] = scheduled_.graph.read(copies.back(), position);
      }
    }
    if (!replacements.empty()) read_copies(std::move(replacements));
    return copies;
  }

 private:
  // Whether the constant that it reads will be kept in panels, whole, in place of a copy of its
  // own. A copy is better if it has only a part that nothing else reads, or has several reduced
  // axes, which it puts in the order of their loops. But binding cannot make every copy.
  [[nodiscard]] bool is_left_to_panels(const Operand& operand) const {
    if (stage_.prepared || device_.constant_panel_width(f32) == 0 ||
        !(operand.is_plain() || is_picked(operand)))
      return false;
    const Problem& problem = group_.problem();
    const auto order =
        panel_order(problem, graph_, operand.read, stage_.rank(), nest_.vector_axis, nest_.lanes);
    if (!order) return false;
    if (!can_be_prepared(graph_, stage_, operand.expr)) return true;
    const auto tensor = static_cast<int>(operand.read->value);
    const bool is_whole =
        distinct_values(problem, stage_, operand.read) >= group_.typical_elements(tensor);
    return stage_.axis_count() == stage_.rank() + 1 && (is_whole || has_other_readers(tensor));
  }

  [[nodiscard]] bool has_other_readers(int tensor) const {
    std::size_t reads = 0;
    for (const Stage& stage : graph_.stages) {
      if (!stage.is_live()) continue;
      reads += std::ranges::count(reads_in(stage.elements()), tensor,
                                  [](const Expr& read) { return read->value; });
    }
    return reads > 1;
  }

  // Joint sums and the products that they share read some of the same blocks. Nothing unless an
  // earlier copy in the same loop holds what this one would, along the same rows.
  [[nodiscard]] Expr read_of_equal_copy(int copy, std::span<const Expr> position) const {
    const Graph& graph = scheduled_.graph;
    const LoopNest& nest = scheduled_.nests[copy];
    if (!has_companions(group_) || nest.host != group_.root() || nest.panel_width > 0) return {};
    const std::vector<Expr> axes = find_all(Op::index, {&graph.value_of(copy), 1});
    for (int other = graph_.size(); other < copy; ++other) {
      const LoopNest& its = scheduled_.nests[other];
      const std::vector<Expr> its_axes = find_all(Op::index, {&graph.value_of(other), 1});
      if (its.host != nest.host || its.depth != nest.depth || its.panel_width > 0 ||
          axes.size() != position.size() || its_axes.size() != axes.size() ||
          graph.stages[other].axes.size() != axes.size())
        continue;
      // Equal expressions mention their axes in the same order.
      std::vector<Expr> renamed(axes.size());
      std::vector<Expr> there(axes.size());
      bool agree = true;
      for (std::size_t n = 0; n < axes.size(); ++n) {
        const std::int64_t own = axes[n]->value;
        const std::int64_t theirs = its_axes[n]->value;
        renamed[theirs] = axes[n];
        there[theirs] = position[own];
        agree &= graph.stages[copy].axes[own].extent == graph.stages[other].axes[theirs].extent &&
                 (own == nest.vector_axis) == (theirs == its.vector_axis);
      }
      if (agree && ir::substituting(renamed)(graph.value_of(other)) == graph.value_of(copy))
        return graph.read(other, std::move(there));
    }
    return {};
  }

  void remove_last(std::vector<int>& copies) {
    copies.pop_back();
    scheduled_.nests.pop_back();
    scheduled_.graph.stages.pop_back();
    scheduled_.graph.tensors.pop_back();
  }

  void read_copies(std::unordered_map<Expr, Expr> replacements) {
    const std::function<Expr(const Expr&)> replace = [&](const Expr& expr) {
      if (!contains(expr, Op::read)) return expr;
      if (const auto known = replacements.find(expr); known != replacements.end())
        return known->second;
      std::vector<Expr> operands;
      for (const Expr& operand : expr->operands) operands.push_back(replace(operand));
      return replacements[expr] = ir::build(expr->op, expr->type, std::move(operands), expr->value);
    };
    Stage& stage = scheduled_.graph.stages[number_];
    for (Component& component : stage.reduction.components)
      component.element = replace(component.element);
    if (stage.has_reduction()) return;
    for (Result& result : stage.results) result.value = replace(result.value);
  }

  static bool matches(const schedules::Staging& staging, const Operand& operand) {
    return (!staging.along || uses(operand.expr, staging.along->position)) &&
           std::ranges::any_of(reads_in({&operand.expr, 1}),
                               [&](auto& read) { return read->value == staging.tensor.number; });
  }

  [[nodiscard]] const schedules::Staging* given_for(const Operand& operand) const {
    const auto closeness = [&](const schedules::Staging& staging) {
      return matches(staging, operand) ? 1 + (staging.along ? 1 : 0) +
                                             (staging.tensor.number == operand.read->value ? 2 : 0)
                                       : 0;
    };
    const std::vector<schedules::Staging>& given = group_.constraints(number_).stagings;
    const auto best = std::ranges::max_element(given, {}, closeness);
    return best == given.end() || closeness(*best) == 0 ? nullptr : &*best;
  }

  void check_given() const {
    for (const schedules::Staging& staging : group_.constraints(number_).stagings) {
      if (staging.kind == Packing::in_place) continue;
      if (nest_.online)
        group_.refuse(number_,
                      "it advances with the blocks of its consumer, and cannot stage an operand");
      if (std::ranges::any_of(operands_,
                              [&](const Operand& operand) { return matches(staging, operand); }))
        continue;
      std::string list;
      for (std::set<std::int64_t> listed; const Operand& operand : operands_) {
        if (!listed.insert(operand.read->value).second) continue;
        list += (list.empty() ? "" : ", ") + group_.name(static_cast<int>(operand.read->value));
      }
      group_.refuse(number_, fmt::format("{} is not an operand that it can stage; {}",
                                         group_.name(staging.tensor.number),
                                         list.empty() ? "it has none" : "those are " + list));
    }
  }

  // An axis that tells it from other operands of the same tensor, as in X times its own transpose.
  [[nodiscard]] std::optional<schedules::AxisName> distinguishing_axis(
      const Operand& operand) const {
    std::uint64_t others = 0;
    for (const Operand& other : operands_) {
      if (other.expr->indices != operand.expr->indices && other.read->value == operand.read->value)
        others |= other.expr->indices;
    }
    const std::uint64_t own = operand.expr->indices & ~others;
    if (others == 0 || own == 0) return std::nullopt;
    return schedules::AxisName{.position = std::countr_zero(own)};
  }

  // The free axes in order, and then the reduced ones as their loops are nested.
  [[nodiscard]] std::vector<int> axes_of(const Operand& operand) const {
    std::vector<int> axes;
    for (int axis = 0; axis < stage_.rank(); ++axis) axes.push_back(axis);
    std::ranges::copy_if(nest_.order, std::back_inserter(axes),
                         [&](int axis) { return axis >= stage_.rank(); });
    std::erase_if(axes, [&](int axis) { return !uses(operand.expr, axis); });
    return axes;
  }

  [[nodiscard]] std::vector<int> fused_producers(const Operand& operand) const {
    std::vector<int> producers;
    for (const Expr& read : reads_in({&operand.expr, 1})) {
      const int producer = graph_.tensors[read->value].producer;
      if (group_.contains(producer)) producers.push_back(producer);
    }
    return producers;
  }

  [[nodiscard]] int shallowest_depth(const Operand& operand) const {
    int depth = nest_.parallel_depth();
    for (const int producer : fused_producers(operand))
      depth = std::max(depth, group_.depth_within(producer, number_));
    return depth;
  }

  // Just inside the last loop that moves it.
  [[nodiscard]] int natural_depth(const Operand& operand) const {
    int depth = shallowest_depth(operand);
    for (int n = depth; n < std::ssize(loops_); ++n) {
      if (loops_[n].size != schedules::kWhole && uses(operand.expr, loops_[n].axis)) depth = n + 1;
    }
    return depth;
  }

  [[nodiscard]] Widths widths_at(int depth) const {
    Widths widths = region_;
    for (const BlockLoop& loop : std::span(loops_).first(depth)) {
      std::int64_t& width = widths[loop.axis];
      if (loop.size != schedules::kWhole)
        width =
            loop.level == kSplitLevel ? ir::ceil_div(width, loop.size) : std::min(width, loop.size);
    }
    return widths;
  }

  // A fused stage's copy moves out of the root's loops, for as long as they do not move it.
  [[nodiscard]] int depth_in_root(const Operand& operand, int depth) const {
    const bool in_own_loops = std::any_of(loops_.begin(), loops_.begin() + depth, [](auto& loop) {
      return loop.size != schedules::kWhole;
    });
    if (nest_.host != group_.root() || in_own_loops || !fused_producers(operand).empty()) return -1;
    const LoopNest& root = group_.nest(group_.root());
    const std::vector<BlockLoop> loops = root.loops();
    const auto moves = [&](const BlockLoop& loop) {
      return loop.size != schedules::kWhole && std::ranges::any_of(axes_of(operand), [&](int axis) {
               return group_.axes(number_)[axis].follows(loop.axis);
             });
    };
    int outer = nest_.depth;
    while (outer > root.parallel_depth() && !moves(loops[outer - 1])) --outer;
    return outer;
  }

  [[nodiscard]] PackingSite site_of(int n) const {
    const Operand& operand = operands_[n];
    const int depth = natural_depth(operand);
    Widths reuse = widths_at(depth);
    if (const int outer = depth_in_root(operand, depth); outer >= 0 && outer < nest_.depth) {
      Widths block = group_.outer_block();
      const Widths& whole = group_.extents(group_.root());
      const int rank = group_.stage(group_.root()).rank();
      std::copy(whole.begin() + rank, whole.end(), block.begin() + rank);
      reuse = group_.widths(number_, block);
    }
    return {number_, operand, n, std::move(reuse), fused_producers(operand).empty()};
  }

  int add_stage(const Operand& operand, std::span<const int> axes) {
    Stage copy{.prepared = stage_.prepared};
    std::vector<Expr> renamed(stage_.axes.size());
    Expr needed = ir::truth(true);
    for (const int axis : axes) {
      renamed[axis] = ir::index(copy.axis_count()) * operand.grain_of(axis);
      copy.axes.push_back(
          {stage_.axes[axis].name, ceil_div(stage_.axes[axis].extent, operand.grain_of(axis))});
    }
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (!renamed[axis]) needed = both(needed, less(ir::integer(0), stage_.axes[axis].extent));
    }
    // It also runs when its consumer is empty.
    Expr value = ir::simplify(ir::substituting(renamed)(operand.expr));
    if (!graph::is_safe(value, graph_, graph::facts_of(copy.axes)))
      value = where(needed, value, ir::number(0, value->type));

    return scheduled_.graph.add(group_.name(static_cast<int>(operand.read->value)) + ".packed",
                                std::move(copy), value);
  }

  [[nodiscard]] bool is_made_at_binding(int copy) const {
    const Graph& graph = scheduled_.graph;
    std::vector<Expr> roots = {graph.value_of(copy)};
    for (const Axis& axis : graph.stages[copy].axes) roots.push_back(axis.extent);
    return !contains(roots[0], Op::require) && is_known_when_bound(graph, roots) &&
           std::ranges::all_of(graph.producers(copy), [&](int p) { return graph.is_constant(p); });
  }

  [[nodiscard]] LoopNest schedule_copy(int copy, const Operand& operand,
                                       const schedules::Staging& staging,
                                       const CopyLayout& layout) {
    const Graph& extended = scheduled_.graph;
    StageConstraints required(extended.stages[copy]);
    required.vector_axis = layout.vector_axis;
    if (layout.vector_axis) required.tile[*layout.vector_axis] = layout.vector_tile;
    required.order = layout.order;
    LoopNest nest{
        .is_copy = true, .panel_width = layout.panel_width, .panel_depth = layout.panel_depth};
    // A copy has no name in a schedule, so nothing about it can be stored, or tuned.
    DecisionLog untuned;

    if (staging.kind == Packing::once) {
      if (const std::vector<int> fused = fused_producers(operand); !fused.empty()) {
        group_.refuse(number_,
                      fmt::format("{} is fused, so it is never whole and cannot be staged once",
                                  group_.name(fused[0])));
      }
      nest.place = Place::memory;
      if (is_made_at_binding(copy)) scheduled_.graph.stages[copy].prepared = true;
      return arrange_loops({group_.problem(), extended, copy, required, nest}, device_, untuned)
          .nest(copy);
    }

    const int depth = staging.at ? given_depth(operand, *staging.at) : natural_depth(operand);
    const int outer = staging.at ? -1 : depth_in_root(operand, depth);
    nest.place = Place::fused;
    nest.host = outer >= 0 ? group_.root() : number_;
    nest.depth = outer >= 0 ? outer : depth;
    nest.blocks.assign(layout.axes.size(), {schedules::kWhole});
    Widths widths;
    for (const int axis : layout.axes)
      widths.push_back(ir::ceil_div(widths_at(depth)[axis], operand.grain_of(axis)));
    return device_.tile_copy(group_.with_copy(extended, copy, required, nest), copy, widths,
                             untuned);
  }

  [[nodiscard]] int given_depth(const Operand& operand, const schedules::LoopName& at) const {
    const auto levels = static_cast<int>(nest_.blocks[at.axis.position].size());
    if (at.level.value_or(0) >= levels) {
      group_.refuse(number_, fmt::format("axis {} has no block loop at level {}; it has {}",
                                         stage_.axes[at.axis.position].name, *at.level, levels));
    }
    const int depth = nest_.depth_inside(at.axis.position, at.level.value_or(levels - 1));
    if (depth < shallowest_depth(operand)) {
      group_.refuse(number_, fmt::format("{} is computed further in than it is to be staged",
                                         group_.name(static_cast<int>(operand.read->value))));
    }
    return depth;
  }

  ScheduledGraph& scheduled_;
  const Group& group_;
  const Graph& graph_;
  const DevicePlanner& device_;
  int number_;
  const Stage& stage_;
  const LoopNest& nest_;
  Widths region_;
  std::vector<BlockLoop> loops_;
  std::vector<Operand> operands_;
};

}  // namespace

ScheduledGraph pack_operands(const Problem& problem, const Graph& graph, const Groups& groups,
                             std::span<const int> order, const DevicePlanner& device,
                             DecisionLog& log) {
  ScheduledGraph scheduled{problem, graph, std::vector<LoopNest>(graph.size())};
  std::vector<const Group*> group_of(graph.size());
  for (const Group& group : groups) {
    for (const int stage : group.stages()) {
      group_of[stage] = &group;
      scheduled.nests[stage] = group.nest(stage);
    }
  }

  // Binding runs its own stages, and then makes the copies that calls read. Those keep the order of
  // their readers, however these are fused.
  std::vector<int> for_calls;
  std::vector<int> of_calls;
  std::map<int, std::vector<int>> before;
  DecisionLog untuned;
  for (const int stage : order) {
    const Group* group = group_of[stage];
    if (group == nullptr) continue;
    const bool is_prepared = graph.stages[stage].prepared;
    for (const int copy :
         Packer(scheduled, *group, stage, device).run(is_prepared ? untuned : log)) {
      // A group runs when its root does, and only then is all that it reads sure to be there.
      const int reader = scheduled.nests[copy].place == Place::memory ? group->root() : stage;
      (scheduled.graph.stages[copy].prepared == is_prepared ? before[reader] : for_calls)
          .push_back(copy);
    }
    std::vector<int>& sequence = is_prepared ? scheduled.sequence : of_calls;
    std::ranges::copy(before[stage], std::back_inserter(sequence));
    sequence.push_back(stage);
  }
  for (const std::vector<int>* stages : {&for_calls, &of_calls})
    std::ranges::copy(*stages, std::back_inserter(scheduled.sequence));
  return scheduled;
}

}  // namespace kiln::planner
