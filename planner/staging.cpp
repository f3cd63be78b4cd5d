// Packed copies of operands. Each becomes a stage of its own, with the operand's expression as its
// value, so that a prologue is evaluated on the way.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "graph/guards.h"
#include "ir/algebra/simplify.h"
#include "planner/blocking.h"
#include "planner/costs.h"
#include "planner/cpu/registers.h"
#include "planner/gpu/staging.h"
#include "planner/operands.h"
#include "planner/pairs.h"

namespace kiln::planner {
namespace {

using Route = schedules::Staging::Kind;

// Whether binding the constant inputs tells every size that these mention.
bool is_known_when_bound(const Graph& graph, std::span<const Expr> roots) {
  return std::ranges::all_of(find_all(Op::size, roots), [&](const Expr& size) {
    for (int input = 0; input < graph.program->input_count; ++input) {
      const std::vector<Expr>& shape = graph.tensors[input].shape;
      if (graph.is_constant(input) && std::ranges::find(shape, size) != shape.end()) return true;
    }
    return false;
  });
}

class Stager {
 public:
  Stager(Planning& planning, int number, const Footprints& group)
      : planning_(planning),
        graph_(planning.graph),
        number_(number),
        group_(group),
        region_(number == group.root() ? planning.typical_extents(number)
                                       : group.widths(number, outer_block(planning, group.root()))),
        loops_(nest().loops()),
        operands_(operands_of(planning, number)) {}

  /// Gives the new stages.
  std::vector<int> run() {
    check_wishes();
    std::vector<int> copies;
    std::unordered_map<Expr, Expr> replacements;
    for (int n = 0; n < std::ssize(operands_); ++n) {
      const Operand& operand = operands_[n];
      const schedules::Staging* wished = wish_for(operand);
      schedules::Staging staging =
          wished != nullptr ? *wished : schedules::Staging{.kind = choose_route(n)};
      staging.tensor = {.number = static_cast<int>(operand.read->value)};
      staging.along = distinguishing_axis(operand);
      if (stage().axis_count() > stage().rank() || wished != nullptr)
        nest().stagings.push_back(staging);
      if (staging.kind == Route::in_place) continue;
      copies.push_back(add_copy(operand, staging));
      std::vector<Expr> position;
      for (const int axis : axes_of(operand))
        position.push_back(ir::index(axis) / operand.grain_of(axis));
      replacements[operand.expr] = graph_.read(copies.back(), position);
    }
    const std::function<Expr(const Expr&)> replace = [&](const Expr& expr) {
      if (!contains(expr, Op::read)) return expr;
      if (const auto known = replacements.find(expr); known != replacements.end())
        return known->second;
      std::vector<Expr> operands;
      for (const Expr& operand : expr->operands) operands.push_back(replace(operand));
      return replacements[expr] = ir::build(expr->op, expr->type, std::move(operands), expr->value);
    };
    for (Component& component : stage().reduction.components)
      component.element = replace(component.element);
    for (Result& result : stage().results)
      result.value = stage().has_reduction() ? result.value : replace(result.value);
    return copies;
  }

 private:
  // Adding a stage moves these.
  [[nodiscard]] Stage& stage() const { return graph_.stages[number_]; }
  [[nodiscard]] LoopNest& nest() const { return planning_.nests[number_]; }
  [[nodiscard]] bool is_for_gpu() const { return planning_.problem.machine.gpu.has_value(); }

  static bool matches(const schedules::Staging& staging, const Operand& operand) {
    return (!staging.along || uses(operand.expr, staging.along->position)) &&
           std::ranges::any_of(reads_in({&operand.expr, 1}),
                               [&](auto& read) { return read->value == staging.tensor.number; });
  }

  [[nodiscard]] const schedules::Staging* wish_for(const Operand& operand) const {
    const auto closeness = [&](const schedules::Staging& staging) {
      return matches(staging, operand) ? 1 + (staging.along ? 1 : 0) +
                                             (staging.tensor.number == operand.read->value ? 2 : 0)
                                       : 0;
    };
    const std::vector<schedules::Staging>& wished = planning_.wishes[number_].stagings;
    const auto best = std::ranges::max_element(wished, {}, closeness);
    return best == wished.end() || closeness(*best) == 0 ? nullptr : &*best;
  }

  void check_wishes() const {
    for (const schedules::Staging& staging : planning_.wishes[number_].stagings) {
      if (staging.kind == Route::in_place) continue;
      if (nest().online)
        planning_.refuse(
            number_, "it advances with the blocks of its consumer, and cannot stage an operand");
      if (std::ranges::any_of(operands_,
                              [&](const Operand& operand) { return matches(staging, operand); }))
        continue;
      std::string list;
      for (const Operand& operand : operands_)
        list += (list.empty() ? "" : ", ") + planning_.name(static_cast<int>(operand.read->value));
      planning_.refuse(number_, fmt::format("{} is not an operand that it can stage; {}",
                                            planning_.name(staging.tensor.number),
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

  // The free axes in order, and then the reduced ones as their loops are nested; but short
  // rows stay innermost.
  [[nodiscard]] std::vector<int> axes_of(const Operand& operand) const {
    std::vector<int> axes;
    for (int axis = 0; axis < stage().rank(); ++axis) axes.push_back(axis);
    std::ranges::copy_if(nest().order, std::back_inserter(axes),
                         [&](int axis) { return axis >= stage().rank(); });
    std::erase_if(axes, [&](int axis) { return !uses(operand.expr, axis); });
    const int rows = axis_of_short_rows(planning_, number_, operand, nest().vector_axis);
    std::ranges::stable_partition(axes, [&](int axis) { return axis != rows; });
    return axes;
  }

  [[nodiscard]] std::vector<int> fused_producers(const Operand& operand) const {
    std::vector<int> producers;
    for (const Expr& read : reads_in({&operand.expr, 1})) {
      const int home = graph_.tensors[read->value].home;
      if (group_.contains(home)) producers.push_back(home);
    }
    return producers;
  }

  [[nodiscard]] int shallowest_depth(const Operand& operand) const {
    int depth = nest().parallel_depth();
    for (const int producer : fused_producers(operand))
      depth = std::max(depth, planning_.depth_within(producer, number_));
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
    if (nest().host != group_.root() || in_own_loops || !fused_producers(operand).empty())
      return -1;
    const LoopNest& root = planning_.nests[group_.root()];
    const std::vector<BlockLoop> loops = root.loops();
    const auto moves = [&](const BlockLoop& loop) {
      return loop.size != schedules::kWhole && std::ranges::any_of(axes_of(operand), [&](int axis) {
               return group_.axes(number_)[axis].follows(loop.axis);
             });
    };
    int outer = nest().depth;
    while (outer > root.parallel_depth() && !moves(loops[outer - 1])) --outer;
    return outer;
  }

  Route choose_route(int n) {
    const Operand& operand = operands_[n];
    if (stage().axis_count() == stage().rank() || nest().online) return Route::in_place;
    if (is_for_gpu())
      return gpu::is_worth_staging(planning_, number_, operand) ? Route::per_block
                                                                : Route::in_place;
    const int depth = natural_depth(operand);
    const Widths extents = planning_.typical_extents(number_);
    Widths widths = widths_at(depth);
    if (const int outer = depth_in_root(operand, depth); outer >= 0 && outer < nest().depth) {
      Widths block = outer_block(planning_, group_.root());
      const Widths whole = planning_.typical_extents(group_.root());
      const int rank = graph_.stages[group_.root()].rank();
      std::copy(whole.begin() + rank, whole.end(), block.begin() + rank);
      widths = group_.widths(number_, block);
    }
    const double reuse = reuse_of(operand, stage(), widths);
    const double all_reuse = reuse_of(operand, stage(), extents);
    const bool constant = is_constant(planning_, operand);
    const bool can_share = fused_producers(operand).empty();

    // A shared copy is made once, but comes from further away each time; a wide one, the more so.
    Route best = is_worth_staging(planning_, number_, operand, nest().vector_axis, widths)
                     ? Route::per_block
                     : Route::in_place;
    if (can_share && is_worth_staging(planning_, number_, operand, nest().vector_axis, extents)) {
      const double overhead = staging_cycles(planning_, number_, operand, nest().vector_axis) * 2 *
                              nest().lanes / reuse;
      const bool widens = size_of(operand.expr->type) > size_of(operand.read->type);
      if ((constant && !widens) || (all_reuse >= 4 * reuse && overhead > worth_sharing(operand)))
        best = Route::once;
    }
    if (all_reuse < 3 && best == Route::in_place) return best;
    std::vector<std::int64_t> options = {static_cast<int>(best), static_cast<int>(Route::per_block),
                                         static_cast<int>(Route::in_place)};
    if (can_share && (all_reuse > reuse || constant))
      options.push_back(static_cast<int>(Route::once));
    return static_cast<Route>(planning_.choose(number_, fmt::format("route.{}", n), options));
  }

  // The share of the time above which packing again and again costs more than a shared copy.
  [[nodiscard]] double worth_sharing(const Operand& operand) const {
    const Widths extents = planning_.typical_extents(number_);
    auto bytes = static_cast<double>(size_of(operand.expr->type));
    for (const int axis : axes_of(operand)) bytes *= static_cast<double>(extents[axis]);
    const auto l2 = static_cast<double>(planning_.problem.machine.l2_bytes);
    return bytes <= l2 ? 0.005 : bytes <= 16 * l2 ? 0.05 : 0.3;
  }

  int add_stage(const Operand& operand) {
    Stage copy;
    std::vector<Expr> renamed(stage().axes.size());
    Expr needed = ir::truth(true);
    for (const int axis : axes_of(operand)) {
      renamed[axis] = ir::index(copy.axis_count()) * operand.grain_of(axis);
      copy.axes.push_back(
          {stage().axes[axis].name, ceil_div(stage().axes[axis].extent, operand.grain_of(axis))});
    }
    for (int axis = 0; axis < stage().axis_count(); ++axis) {
      if (!renamed[axis]) needed = both(needed, less(ir::integer(0), stage().axes[axis].extent));
    }
    // It also runs when its consumer is empty.
    Expr value = ir::simplify(ir::substituting(renamed)(operand.expr));
    if (!graph::is_safe(value, graph_, graph::facts_of(copy.axes)))
      value = where(needed, value, ir::number(0, value->type));

    const std::size_t count = copy.axes.size();
    planning_.nests.push_back({.is_copy = true});
    planning_.wishes.push_back({.blocks = std::vector<std::vector<std::int64_t>>(count),
                                .tile = std::vector<int>(count),
                                .unroll = std::vector<int>(count)});
    return graph_.add(planning_.name(static_cast<int>(operand.read->value)) + ".packed",
                      std::move(copy), value);
  }

  // A tile of a streamed operand takes from several panels: memory serves four streams a third
  // faster than one.
  [[nodiscard]] int panel_width(const Operand& operand) const {
    const int tile = nest().tile[nest().vector_axis];
    int streams = is_streamed(planning_, number_, operand) ? 4 : 1;
    while (tile / nest().lanes % streams != 0) --streams;
    return tile / streams;
  }

  int add_copy(const Operand& operand, const schedules::Staging& staging) {
    const int number = add_stage(operand);
    LoopNest& copy = planning_.nests[number];
    Wish& wish = planning_.wishes[number];
    const std::vector<int> axes = axes_of(operand);
    const auto in_vectors = std::ranges::find(axes, nest().vector_axis);
    if (!axes.empty() && !is_for_gpu())
      wish.vector_axis =
          static_cast<int>((in_vectors == axes.end() ? axes.end() - 1 : in_vectors) - axes.begin());
    if (!is_for_gpu() && in_vectors != axes.end() && nest().vector_axis < stage().rank() &&
        stage().axis_count() > stage().rank()) {
      copy.panel_width = panel_width(operand);
      copy.panel_depth = static_cast<int>(
          std::ranges::count_if(axes, [&](int axis) { return axis >= stage().rank(); }));
      // Across rows, a transposing copy has enough in its registers with one vector.
      const bool transposes = stride_along(planning_, operand.read, nest().vector_axis) > 4;
      wish.tile[*wish.vector_axis] = transposes ? nest().lanes : copy.panel_width;
    }

    if (staging.kind == Route::once) {
      if (const std::vector<int> fused = fused_producers(operand); !fused.empty()) {
        planning_.refuse(number_,
                         fmt::format("{} is fused, so it is never whole and cannot be staged once",
                                     planning_.name(fused[0])));
      }
      copy.place = Place::memory;
      const Stage& added = graph_.stages[number];
      std::vector<Expr> mentioned = added.expressions();
      for (const Axis& axis : added.axes) mentioned.push_back(axis.extent);
      copy.prepared = is_constant(planning_, operand) && is_known_when_bound(graph_, mentioned) &&
                      !contains(operand.expr, Op::require);
      arrange_loops(planning_, Footprints(planning_, number));
      return number;
    }

    const int depth = staging.at ? wished_depth(operand, *staging.at) : natural_depth(operand);
    const int outer = staging.at ? -1 : depth_in_root(operand, depth);
    copy.place = Place::fused;
    copy.host = outer >= 0 ? group_.root() : number_;
    copy.depth = outer >= 0 ? outer : depth;
    copy.blocks.assign(axes.size(), {schedules::kWhole});
    Widths widths;
    for (const int axis : axes)
      widths.push_back(ir::ceil_div(widths_at(depth)[axis], operand.grain_of(axis)));
    if (is_for_gpu()) {
      gpu::arrange_copy(planning_, number, widths);
      return number;
    }
    // Its source is read along its rows.
    if (!axes.empty() && stride_along(planning_, operand.read, axes[*wish.vector_axis]) > 4)
      wish.order = along_rows(operand, *wish.vector_axis);
    arrange_registers(planning_, number, {widths, widths});
    return number;
  }

  [[nodiscard]] std::vector<int> along_rows(const Operand& operand, int vector_axis) const {
    const std::vector<int> axes = axes_of(operand);
    for (int n = 0; n < std::ssize(axes); ++n) {
      if (stride_along(planning_, operand.read, axes[n]) == terms_in(operand.expr))
        return {vector_axis, n};
    }
    return {};
  }

  [[nodiscard]] int wished_depth(const Operand& operand, const schedules::LoopName& at) const {
    const auto levels = static_cast<int>(nest().blocks[at.axis.position].size());
    if (at.level.value_or(0) >= levels) {
      planning_.refuse(number_,
                       fmt::format("axis {} has no block loop at level {}; it has {}",
                                   stage().axes[at.axis.position].name, *at.level, levels));
    }
    const int depth = nest().depth_inside(at.axis.position, at.level.value_or(levels - 1));
    if (depth < shallowest_depth(operand)) {
      planning_.refuse(number_, fmt::format("{} is computed further in than it is to be staged",
                                            planning_.name(static_cast<int>(operand.read->value))));
    }
    return depth;
  }

  Planning& planning_;
  Graph& graph_;
  int number_;
  const Footprints& group_;
  Widths region_;
  std::vector<BlockLoop> loops_;
  std::vector<Operand> operands_;
};

}  // namespace

void stage_operands(Planning& planning) {
  std::map<int, Footprints> groups;
  std::vector<int> root_of(planning.graph.size());
  for (auto stage = planning.sequence.rbegin(); stage != planning.sequence.rend(); ++stage) {
    const LoopNest& nest = planning.nests[*stage];
    root_of[*stage] = nest.place == Place::memory ? *stage : root_of[nest.host];
    if (nest.place == Place::memory) groups.try_emplace(*stage, planning, *stage);
    if (nest.place == Place::fused) groups.at(root_of[*stage]).add(*stage);
  }
  std::vector<int> sequence;
  std::map<int, std::vector<int>> before;
  for (const int stage : planning.sequence) {
    // A group runs when its root does, and only then is all that it reads sure to be there.
    for (const int copy : Stager(planning, stage, groups.at(root_of[stage])).run()) {
      before[planning.nests[copy].place == Place::memory ? root_of[stage] : stage].push_back(copy);
    }
    sequence.insert(sequence.end(), before[stage].begin(), before[stage].end());
    sequence.push_back(stage);
  }
  planning.sequence = std::move(sequence);
}

}  // namespace kiln::planner
