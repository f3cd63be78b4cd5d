#include "codegen/cuda/emit/thread_tile.h"

#include <algorithm>
#include <utility>

#include "codegen/cuda/plan/vectors.h"

namespace kiln::cuda::codegen {
namespace {

using tile::Role;

constexpr int kTermIndex = kWarpgroupIndex - 1;

// Stands for "the point is inside this axis" until the point is known.
Expr edge_test(int axis) { return ir::make(Op::previous, boolean, {}, axis); }

}  // namespace

ThreadTile::ThreadTile(Memory& memory, const ComputeStep& step)
    : memory_(memory),
      step_(step),
      compute_(step.as_run()),
      distribution_(memory.plan().distribution_of(*step.compute)),
      layout_(distribution_.layout),
      mask_results_(masking(false)),
      mask_terms_(masking(true)),
      locate_(memory.locator()) {
  for (const tile::Axis& axis : compute_.axes) starts_.push_back(axis.range.begin);
  forget();
}

void ThreadTile::forget() {
  locate_ = memory_.locator();
  insides_.clear();
  firsts_.clear();
  for (int axis = 0; axis < std::ssize(starts_); ++axis)
    firsts_.push_back(starts_[axis] + layout_.thread_offset(axis));
}

// A load is safe at every point of the box. So it is tested only against the axes that move it,
// which lets points share it, provided that the others are not empty.
ir::Rewriter ThreadTile::masking(bool terms) const {
  std::vector<Expr> has_points;
  for (const tile::Axis& axis : compute_.axes) {
    Expr condition = ir::truth(true);
    for (const Expr& limit : limits_of(axis.range.end))
      condition = both(condition, code().simplify(less(axis.range.begin, limit)));
    has_points.push_back(terms || axis.role != Role::reduce ? condition : ir::truth(true));
  }
  const auto rule = [has_points, first = compute_.first_index](const Expr& node) {
    if (node->op != Op::load && node->op != Op::require) return Expr();
    Expr mask = ir::truth(true);
    for (int axis = 0; axis < std::ssize(has_points); ++axis)
      mask = both(mask, uses(node, first + axis) ? edge_test(axis) : has_points[axis]);
    std::vector<Expr> operands = node->operands;
    Expr& guard = operands[node->op == Op::load ? 0 : 1];
    guard = both(mask, guard);
    return ir::build(node->op, node->type, std::move(operands), node->value);
  };
  return ir::Rewriter(rule);
}

Expr ThreadTile::inside(int axis, std::int64_t offset) {
  Expr& condition = insides_[{axis, offset}];
  if (condition) return condition;
  condition = ir::truth(true);
  const ir::Range& range = compute_.axes[axis].range;
  for (const Expr& limit : limits_of(range.end)) {
    // Neighbours share one test if the edge cannot fall between them.
    const std::int64_t run = std::min(layout_.run(axis), alignment(limit - range.begin));
    const Expr test = less(ir::integer(offset - offset % run), limit - firsts_[axis]);
    if (!code().facts().proves(test)) condition = both(condition, test);
  }
  return condition;
}

Expr ThreadTile::is_inside(std::span<const int> axes, const Point& point) {
  Expr condition = ir::truth(true);
  for (const int axis : axes) condition = both(condition, inside(axis, point[axis]));
  return locate_(condition);
}

Expr ThreadTile::at(const Expr& masked, const Point& point, const State& accumulators) {
  const auto rule = [&](const Expr& node) {
    const auto number = static_cast<int>(node->value);
    if (node->op == Op::previous) return inside(number, point[number]);
    if (node->op == Op::accumulator) return cast(node->type, accumulators[number]);
    const int axis = node->op == Op::index ? number - compute_.first_index : -1;
    return axis >= 0 && axis < std::ssize(point) ? firsts_[axis] + point[axis] : Expr();
  };
  const Expr value = ir::Rewriter(rule)(masked);
  const bool divides = contains(masked, Op::div) || contains(masked, Op::mod);
  return locate_(divides ? code().simplify(value) : value);
}

Expr ThreadTile::result_at(const Expr& expr, const Point& point, const State& accumulators) {
  return at(mask_results_(expr), point, accumulators);
}

Expr ThreadTile::term_at(const Expr& expr, const Point& point) {
  return at(mask_terms_(expr), point, {});
}

std::vector<Point> ThreadTile::points(std::span<const int> axes, Point base) const {
  base.resize(compute_.axes.size());
  std::vector<Point> all = {std::move(base)};
  for (const int axis : axes) {
    const std::vector<std::int64_t> offsets = layout_.offsets(axis);
    for (Point point : std::exchange(all, {})) {
      for (const std::int64_t offset : offsets) {
        point[axis] = offset;
        all.push_back(point);
      }
    }
  }
  return all;
}

// A thread that works by itself skips the passes that a mask leaves nothing of for its results.
ir::Range ThreadTile::passes(int axis, const Expr& count) {
  const tile::Axis& info = compute_.axes[axis];
  if (!info.unmasked.begin || is_in_order(compute_) || distribution_.product)
    return {ir::integer(0), locate_(count)};
  Expr begin;
  Expr end;
  for (const Point& point : points(free_axes(compute_))) {
    const Expr first = result_at(info.unmasked.begin, point);
    const Expr last = result_at(info.unmasked.end, point);
    begin = begin ? min(begin, first) : first;
    end = end ? max(end, last) : last;
  }
  const Expr origin = locate_(info.range.begin);
  const auto within = [&](const Expr& place) {
    return max(min(place, locate_(info.range.end)), origin) - origin;
  };
  return {within(begin) / layout_.span(axis), ceil_div(within(end), layout_.span(axis))};
}

void ThreadTile::walk(std::span<const int> axes, const Code::Body& body) {
  if (axes.empty()) return body();
  const int axis = axes[0];
  if (distribution_.covers(axis)) return walk(axes.subspan(1), body);
  const tile::Axis& info = compute_.axes[axis];
  const int counter = compute_.first_index + axis;
  const Expr count =
      code().simplify(ceil_div(info.range.end - info.range.begin, layout_.span(axis)));
  code().loop(info.name, counter, passes(axis, count), count, [&] {
    starts_[axis] = info.range.begin + ir::index(counter) * layout_.span(axis);
    forget();
    walk(axes.subspan(1), body);
  });
  starts_[axis] = info.range.begin;
  forget();
}

void ThreadTile::walk_terms(int axis, const std::function<void(const Expr&)>& body) {
  const Expr start = starts_[axis];
  const Expr count = ir::integer(layout_.span(axis));
  code().loop("term", kTermIndex, {ir::integer(0), count}, count, [&] {
    starts_[axis] = start + ir::index(kTermIndex);
    forget();
    body(ir::index(kTermIndex));
  });
  starts_[axis] = start;
  forget();
}

void ThreadTile::with_layout(ThreadLayout layout, const Code::Body& body) {
  std::swap(layout_, layout);
  forget();
  body();
  std::swap(layout_, layout);
  forget();
}

void ThreadTile::with_lanes(std::span<const Bit> lanes, const Code::Body& body) {
  ThreadLayout layout = layout_;
  std::ranges::copy(lanes, layout.threads.begin());
  with_layout(std::move(layout), body);
}

bool ThreadTile::is_zero_beyond(const Expr& operand, int axis) const {
  if (operand->op != Op::load) return false;
  const std::vector<Expr>& extents = memory_.plan().placements[operand->value].extents;
  const auto& [begin, end] = compute_.axes[axis].range;
  for (std::size_t n = 0; n < extents.size(); ++n) {
    if (operand[n + 1] == ir::index(compute_.first_index + axis) - begin &&
        code().facts().proves(less_equal(extents[n], end - begin)))
      return true;
  }
  return false;
}

Expr ThreadTile::is_owner() const {
  const int mask = step_.replica_mask;
  if (mask == 0) return ir::truth(true);
  return equal(ir::make(Op::bit_and, i64, {ir::index(kThreadIndex), ir::integer(mask)}),
               ir::integer(0));
}

}  // namespace kiln::cuda::codegen
