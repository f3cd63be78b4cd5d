#include "tile/lowering/interior.h"

#include <algorithm>
#include <bit>

#include "ir/algebra/interval.h"
#include "ir/algebra/simplify.h"

namespace kiln::lowering {
namespace {

// On a shorter axis there is too little interior to be worth a second copy of the code.
constexpr std::int64_t kShortestAxis = 12;

class InteriorFinder {
 public:
  InteriorFinder(const planner::ScheduledGraph& scheduled, const graph::Stage& stage, int uncut)
      : scheduled_(scheduled), stage_(stage), uncut_(uncut), box_(stage.rank()) {
    for (const graph::Axis& axis : stage.axes) whole_.push_back({ir::integer(0), axis.extent});
  }

  Box run() {
    ir::for_each_node(stage_.expressions(), [&](const Expr& node) {
      if (node->operands.size() != 2 || node[0]->type != i64 || node->last_index < 0 ||
          !is_data_free(node))
        return;
      if (!is_exact(node[0]) || !is_exact(node[1])) return;
      const Expr gap = node[0] - node[1];
      switch (node->op) {
        case Op::less: either_holds({gap * -1 - 1}, {gap}); break;
        case Op::less_equal: either_holds({gap * -1}, {gap - 1}); break;
        case Op::equal:
        case Op::not_equal: either_holds({gap - 1}, {gap * -1 - 1}); break;
        case Op::min:
        case Op::max: either_holds({gap}, {gap * -1}); break;
        case Op::mod: either_holds({node[0], gap * -1 - 1}, {gap, node[1] - gap - 1}); break;
        default: break;
      }
    });
    return box_;
  }

 private:
  struct Limit {
    int axis;
    ir::Range range;
  };

  void either_holds(const std::vector<Expr>& first, const std::vector<Expr>& second) {
    if (!try_to_assume(first)) try_to_assume(second);
  }

  // Each is to be at least 0.
  bool try_to_assume(const std::vector<Expr>& slacks) {
    std::vector<Limit> limits;
    for (const Expr& slack : slacks) {
      const auto limit = solve(slack);
      if (!limit) return false;
      limits.push_back(*limit);
    }
    for (const auto& [axis, range] : limits) {
      ir::Range& known = box_[axis];
      known = known.begin ? ir::Range{ir::simplify(max(known.begin, range.begin)),
                                      ir::simplify(min(known.end, range.end))}
                          : range;
    }
    return true;
  }

  // The range of one free axis in which it holds for all values of the reduced ones, if that is
  // most of the axis.
  [[nodiscard]] std::optional<Limit> solve(const Expr& slack) const {
    const std::uint64_t free_axes = slack->indices & ((1ULL << stage_.rank()) - 1);
    if (!std::has_single_bit(free_axes)) return std::nullopt;
    const int axis = std::countr_zero(free_axes);
    const std::int64_t factor = ir::Affine(slack).factor_of(ir::index(axis));
    const Expr rest = slack - ir::index(axis) * factor;
    if (axis == uncut_ || stage_.axes[axis].role != graph::Role::free || uses(rest, axis))
      return std::nullopt;
    const Expr least = interval_of(rest, whole_).low;
    if (!least) return std::nullopt;

    ir::Range range = whole_[axis];
    if (factor > 0) range.begin = ir::simplify(max(ceil_div(least * -1, factor), range.begin));
    if (factor < 0) range.end = ir::simplify(min(least / -factor + 1, range.end));
    const std::int64_t extent = scheduled_.typical(whole_[axis].end);
    if (extent < kShortestAxis || scheduled_.typical(range.end - range.begin) * 4 < extent * 3)
      return std::nullopt;
    return Limit{axis, range};
  }

  const planner::ScheduledGraph& scheduled_;
  const graph::Stage& stage_;
  int uncut_;
  Box whole_;
  Box box_;
};

}  // namespace

std::optional<Interior> find_interior(const planner::ScheduledGraph& scheduled,
                                      const graph::Stage& stage, const ir::Facts& known,
                                      int uncut) {
  if (stage.is_scatter()) return std::nullopt;
  Interior interior{InteriorFinder(scheduled, stage, uncut).run(), known};
  bool has_border = false;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (!interior.box[axis].begin) continue;
    interior.facts.assume(axis, interior.box[axis]);
    has_border = true;
  }
  return has_border ? std::optional(std::move(interior)) : std::nullopt;
}

graph::Stage on_the_border(const graph::Stage& stage, const Interior& interior,
                           const ir::Facts& known) {
  if (stage.has_reduction()) return stage;
  std::optional<graph::Stage> common;
  for (int axis = 0; axis < std::ssize(interior.box); ++axis) {
    const auto& [begin, end] = interior.box[axis];
    if (!begin) continue;
    for (const ir::Range& side :
         {ir::Range{ir::integer(0), begin}, {end, stage.axes[axis].extent}}) {
      if (side.begin == side.end) continue;
      ir::Facts facts = known;
      facts.assume(axis, side);
      graph::Stage there = stage;
      there.rewrite(ir::simplifying(facts));
      if (common && common->expressions() != there.expressions()) return stage;
      common = std::move(there);
    }
  }
  return common.value_or(stage);
}

Borders cut_borders(const Box& box, const Interior& interior, int counter, const ir::Facts& facts) {
  Borders borders{box};
  std::vector<Box> slabs;
  for (std::size_t axis = 0; axis < interior.box.size(); ++axis) {
    if (!interior.box[axis].begin) continue;
    const auto& [begin, end] = box[axis];
    const Expr first = simplify(min(max(interior.box[axis].begin, begin), end), facts);
    const Expr last = simplify(max(min(interior.box[axis].end, end), first), facts);
    for (const ir::Range& side : {ir::Range{begin, first}, ir::Range{last, end}}) {
      if (side.begin == side.end) continue;
      slabs.push_back(borders.inside);
      slabs.back()[axis] = side;
    }
    borders.inside[axis] = {first, last};
  }
  borders.count = static_cast<int>(slabs.size());
  for (int n = 0; n < borders.count; ++n) {
    if (n == 0) borders.slab = slabs[0];
    const Expr is_this = equal(ir::index(counter), ir::integer(n));
    for (std::size_t axis = 0; axis < box.size(); ++axis) {
      ir::Range& range = borders.slab[axis];
      range = {where(is_this, slabs[n][axis].begin, range.begin),
               where(is_this, slabs[n][axis].end, range.end)};
    }
  }
  return borders;
}

}  // namespace kiln::lowering
