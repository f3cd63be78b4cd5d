#include "codegen/llvm/reduction.h"

#include <algorithm>
#include <map>

#include "codegen/llvm/epilogue.h"
#include "codegen/llvm/gathers.h"
#include "codegen/llvm/matrix_product.h"
#include "graph/combiners.h"
#include "graph/contraction.h"
#include "graph/early_exit.h"
#include "graph/guarded_products.h"
#include "ir/algebra/interval.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"

namespace kiln::cpu {
namespace {

using graph::kRunLength;
using ir::Op;
using tile::Role;
using Variables = std::vector<Variable>;

class ReductionEmitter {
 public:
  ReductionEmitter(Builder& builder, Evaluator& evaluator, TileWalk& walk)
      : builder_(builder),
        evaluator_(evaluator),
        walk_(walk),
        compute_(walk.compute()),
        reduction_(compute_.reduction),
        components_(reduction_.components),
        combiner_(evaluator, compute_.reduction),
        ranges_(compute_.axes.size()) {
    for (const int axis : compute_.order)
      (compute_.axes[axis].role == Role::free ? free_axes_ : folded_axes_).push_back(axis);
    scans_ = compute_.axes[folded_axes_.back()].role == Role::scan;
    across_lanes_ =
        compute_.vector_axis >= 0 && compute_.axes[compute_.vector_axis].role != Role::free;
    in_order_ = across_lanes_ && (scans_ || compute_.reduction.ordered);
    points_ = walk.points(free_axes_);
    for (const int axis : folded_axes_) ranges_[axis] = trimmed(compute_.axes[axis]);
  }

  void run() {
    start();
    set_compensations_apart();
    plan_runs();
    if (!scans_) prefetch_results(evaluator_, walk_, points_, steps_inside(-1));
    const bool has_guards = drop_guards();
    loops(0);
    if (has_guards) builder_.rarely(has_nan(), [&] { evaluator_.scoped([&] { run_guarded(); }); });
    if (scans_) return;
    deduct_compensations();
    std::vector<State> results;
    results.reserve(points_.size());
    for (std::size_t point = 0; point < points_.size(); ++point) results.push_back(result(point));
    emit_epilogue(builder_, evaluator_, walk_, free_axes_, std::move(results));
  }

 private:
  // As much of the axis as any point of the tile needs.
  [[nodiscard]] ir::Range trimmed(const tile::Axis& axis) const {
    if (!axis.unmasked.begin) return axis.range;
    if (walk_.has_joined_rows()) {
      ir::Range needed{axis.range.end, axis.range.begin};
      for (const Point& point : points_) {
        needed = {min(needed.begin, walk_.at(axis.unmasked.begin, point)),
                  max(needed.end, walk_.at(axis.unmasked.end, point))};
      }
      return {max(axis.range.begin, needed.begin), min(axis.range.end, needed.end)};
    }
    const std::vector<ir::Range> box = walk_.box();
    const Expr begin = interval_of(axis.unmasked.begin, box, true).low;
    const Expr end = interval_of(axis.unmasked.end, box, true).high;
    return {begin ? simplify(max(axis.range.begin, begin), walk_.facts()) : axis.range.begin,
            end ? simplify(min(axis.range.end, end), walk_.facts()) : axis.range.end};
  }

  // Vectors along a reduced axis have a row of accumulators for each point, to hide latency.
  [[nodiscard]] int slots() const {
    return across_lanes_ && !in_order_ ? compute_.axes[compute_.vector_axis].tile / compute_.lanes
                                       : 1;
  }
  [[nodiscard]] int state_lanes() const {
    return in_order_ ? 1 : across_lanes_ ? compute_.lanes : walk_.lanes();
  }

  Value initial(const graph::Component& component, const Point& point) {
    return builder_.broadcast(evaluator_(walk_.at(component.initial, point)), state_lanes());
  }

  void start() {
    for (const Point& point : points_) {
      for (int slot = 0; slot < slots(); ++slot) {
        Variables& state = accumulators_.emplace_back();
        for (const auto& component : components_)
          state.push_back(builder_.variable(initial(component, point)));
      }
    }
  }

  // Those that matter only to a term that is NaN.
  bool drop_guards() {
    bool dropped = false;
    for (int n = 0; n < std::ssize(components_) && !scans_ && compensated_.empty(); ++n) {
      Expr& term = components_[n].element;
      if (!graph::merges_by(Op::add, reduction_, n) || graph::unguarded(term) == term) continue;
      term = graph::unguarded(term);
      dropped = true;
    }
    return dropped;
  }

  // Whether a sum of the tile may be NaN. Their own sum is the cheapest test.
  Value has_nan() {
    std::map<DType, std::vector<Value>> sums;
    const auto add = [&](const Variables& variables, const Point& point) {
      const Expr mask = walk_.mask(point);
      for (const Variable& variable : variables) {
        if (!is_float(variable.type)) continue;
        const Value sum = builder_.get(variable);
        sums[variable.type].push_back(
            is_true(mask) ? sum : where(evaluator_(mask), sum, zero_lanes(variable.type)));
      }
    };
    for (std::size_t n = 0; n < accumulators_.size(); ++n)
      add(accumulators_[n], points_[n / slots()]);
    for (std::size_t n = 0; n < totals_.size(); ++n) add(totals_[n], points_[n]);
    Value found;
    for (auto& [type, values] : sums) {
      for (std::size_t n = 0; n + 1 < values.size(); n += 2)
        values.push_back(values[n] + values[n + 1]);
      const Value is_nan = !(values.back() <= values.back());
      found = found ? found | is_nan : is_nan;
    }
    return builder_.any(found);
  }

  // The whole tile again, with its guards.
  void run_guarded() {
    reduction_ = compute_.reduction;
    is_guarded_ = true;
    for (std::size_t n = 0; n < accumulators_.size(); ++n) {
      for (std::size_t which = 0; which < components_.size(); ++which)
        builder_.set(accumulators_[n][which], initial(components_[which], points_[n / slots()]));
    }
    for (const Variables& totals : totals_) {
      for (const Variable& total : totals) builder_.set(total, zero_lanes(total.type));
    }
    loops(0);
  }

  // A zero-point compensation is summed once for all the points that agree in it, and taken off at
  // the end of a run.
  void set_compensations_apart() {
    std::uint64_t indices = 0;
    for (int n = 0; n < std::ssize(components_); ++n) {
      const Expr compensation = graph::compensation_in(components_[n].element);
      if (!compensation) continue;
      components_[n].element = Expr(components_[n].element[0]);
      compensations_.components.push_back(graph::renumbered(graph::joining(Op::add, compensation),
                                                            static_cast<int>(compensated_.size())));
      compensated_.push_back(n);
      indices |= compensation->indices;
    }
    std::map<std::pair<Point, std::size_t>, std::size_t> firsts;
    for (std::size_t n = 0; n < accumulators_.size() && !compensated_.empty(); ++n) {
      Point point = points_[n / slots()];
      for (const int axis : free_axes_) {
        const bool matters =
            axis == compute_.vector_axis || ((indices >> (compute_.first_index + axis)) & 1) != 0;
        if (!matters) point[axis] = 0;
      }
      const std::size_t first = firsts.try_emplace({point, n % slots()}, n).first->second;
      summed_with_.push_back(first);
      for (std::size_t which = 0; which < compensated_.size() && first == n; ++which)
        compensation_sums_[n].push_back(builder_.variable(zero_lanes(i32)));
    }
  }

  void deduct_compensations() {
    for (std::size_t n = 0; n < summed_with_.size(); ++n) {
      for (std::size_t which = 0; which < compensated_.size(); ++which) {
        const Variable& sum = accumulators_[n][compensated_[which]];
        builder_.set(sum,
                     builder_.get(sum) - builder_.get(compensation_sums_[summed_with_[n]][which]));
      }
    }
    for (const auto& [first, sums] : compensation_sums_) {
      for (const Variable& sum : sums) builder_.set(sum, zero_lanes(i32));
    }
  }

  Value zero_lanes(DType type) {
    return builder_.broadcast(cast(type, builder_.integer(0)), state_lanes());
  }

  // At most how many terms one accumulator takes in the loops inside `level`.
  [[nodiscard]] double steps_inside(int level) const {
    double steps = 1;
    for (const int axis : std::span(folded_axes_).subspan(level + 1)) {
      const ir::Range& range = walk_.has_joined_rows() ? compute_.axes[axis].range : ranges_[axis];
      const std::int64_t length =
          walk_.facts().upper(range.end - range.begin).value_or(ir::kMaxExtent);
      steps *= static_cast<double>(
          ir::ceil_div(std::max<std::int64_t>(length, 1), compute_.axes[axis].tile));
    }
    return steps;
  }

  // A long sum goes in runs, each added to a wide total. That keeps a float's error from growing
  // with the length, and a narrow integer from overflowing.
  void plan_runs() {
    for (int n = 0; n < std::ssize(components_) && !scans_; ++n) {
      const auto& component = components_[n];
      const bool is_exact =
          !is_float(component.step->type) && component.step->type == component.merge->type;
      if (graph::merges_by(Op::add, compute_.reduction, n) && !is_exact) totalled_.push_back(n);
    }
    if (totalled_.empty() || steps_inside(-1) <= kRunLength) {
      totalled_.clear();
      return;
    }
    run_level_ = 0;
    while (steps_inside(run_level_) > kRunLength) ++run_level_;
    for (std::size_t point = 0; point < points_.size(); ++point) {
      Variables& totals = totals_.emplace_back();
      for (const int n : totalled_)
        totals.push_back(
            builder_.variable(zero_lanes(is_float(components_[n].merge->type) ? f64 : i64)));
    }
  }

  void end_run() {
    deduct_compensations();
    for (std::size_t n = 0; n < accumulators_.size(); ++n) {
      for (std::size_t which = 0; which < totalled_.size(); ++which) {
        const Variable& total = totals_[n / slots()][which];
        const Variable& run = accumulators_[n][totalled_[which]];
        builder_.set(total, builder_.get(total) + cast(total.type, builder_.get(run)));
        builder_.set(run, zero_lanes(run.type));
      }
    }
  }

  void loops(int level) {
    const int axis = folded_axes_[level];
    const auto over = [&](const ir::Range& range) {
      if (level + 1 == std::ssize(folded_axes_)) {
        innermost_loop(range);
      } else {
        walk_.walk(axis, range,
                   [&] { return TileWalk::Body{{}, [this, level] { loops(level + 1); }}; });
      }
    };
    if (const Expr exit = exit_at(level)) {
      loop_with_exit(ranges_[axis], exit);
      return;
    }
    if (level != run_level_) {
      over(ranges_[axis]);
      return;
    }
    const tile::Axis& info = compute_.axes[axis];
    const auto trips = static_cast<std::int64_t>(kRunLength / steps_inside(level));
    const std::int64_t length =
        (trips >= info.unroll ? trips / info.unroll * info.unroll : trips) * info.tile;
    const auto& [begin, end] = ranges_[axis];
    const Expr first = begin + ir::index(walk_.spare_index(0)) * length;
    walk_.repeat(walk_.spare_index(0), ceil_div(end - begin, length), false, [&] {
      over({first, min(first + length, end)});
      end_run();
    });
  }

  [[nodiscard]] Expr exit_at(int level) const {
    const int axis = folded_axes_[level];
    if (folded_axes_.size() > 1 || scans_ || across_lanes_ ||
        steps_inside(-1) <= 2 * graph::kTermsBetweenExits)
      return {};
    return graph::exit_condition(reduction_, compute_.first_index + axis);
  }

  // Ends once the state of every lane of the tile has stopped changing.
  void loop_with_exit(const ir::Range& range, const Expr& exit) {
    const int index = walk_.spare_index(0);
    const Expr first = range.begin + ir::index(index) * graph::kTermsBetweenExits;
    const Value trips = evaluator_(ceil_div(range.end - range.begin, graph::kTermsBetweenExits));
    builder_.loop_until(builder_.integer(0), trips, 1, [&](Value trip) {
      Value goes_on;
      evaluator_.in_loop(index, trip, [&] {
        innermost_loop({first, min(first + graph::kTermsBetweenExits, range.end)});
        walk_.with_stretch(folded_axes_[0], {first}, [&] { goes_on = may_change(exit); });
      });
      return !goes_on;
    });
  }

  Value may_change(const Expr& exit) {
    Value changes;
    for (std::size_t n = 0; n < points_.size(); ++n) {
      std::vector<Expr> state;
      std::vector<Expr> elements;
      for (std::size_t which = 0; which < components_.size(); ++which) {
        state.push_back(placeholder(components_[which].step->type));
        evaluator_.bind(state.back(), builder_.get(accumulators_[n][which]));
        elements.push_back(walk_.at(components_[which].element, points_[n]));
      }
      const Value own =
          evaluator_(both(walk_.mask(points_[n]), opposite(graph::combine(exit, state, elements))));
      changes = changes ? changes | own : own;
    }
    return changes.lanes == 1 ? changes : builder_.any(changes);
  }

  void innermost_loop(const ir::Range& range) {
    const int axis = folded_axes_.back();
    // What is left over at the edge of a block may be too few rows to repay the unit's start.
    const std::optional<graph::Tensorization>& chosen = compute_.contraction;
    if (!chosen || walk_.stretch(chosen->row).points < chosen->instruction->tile.min_rows) {
      walk_.walk(axis, range, [&] { return steps(); });
      return;
    }
    const MatrixProduct product(walk_, *chosen, range.begin, walk_.spare_index(1));
    // The vector units take the terms that are left, or all if the system withholds the unit.
    const Expr step = ir::index(walk_.spare_index(1));
    const Value none = builder_.integer(0);
    const Value done =
        where(MatrixUnit::is_allowed(builder_),
              evaluator_((range.end - range.begin) / MatrixUnit::kSide * MatrixUnit::kSide), none);
    builder_.branch(none < done, [&] {
      MatrixUnit unit = product.start(builder_);
      builder_.loop(none, done, MatrixUnit::kSide, [&](Value first) {
        evaluator_.in_loop(walk_.spare_index(1), first, [&] {
          product.advance(unit, evaluator_);
          if (compensated_.empty()) return;
          walk_.walk(axis, {range.begin + step, range.begin + step + MatrixUnit::kSide},
                     [&] { return steps(true); });
        });
      });
      const std::vector<Value> sums = unit.finish();
      for (std::size_t n = 0; n < accumulators_.size(); ++n) {
        const Variable& sum = accumulators_[n][0];
        builder_.set(sum, builder_.get(sum) + sums[product.place_of(points_[n])]);
      }
    });
    evaluator_.scoped([&] {
      evaluator_.bind(step, max(done, none));
      walk_.walk(axis, {range.begin + step, range.end}, [&] { return steps(); });
    });
  }

  // A node that stands for a value of the walk's. Its operand makes it vary with the lanes.
  Expr placeholder(DType type) {
    return ir::make(Op::accumulator, type, {walk_.lane()}, next_placeholder_++);
  }

  // One accumulator takes in one term.
  struct Step {
    Variables accumulator;
    Point point;
    std::vector<Expr> elements;
    std::vector<Expr> before;
    std::vector<Expr> after;
    std::vector<TileWalk::Write> writes;
  };

  Step make_step(const tile::Reduction& reduction, const Variables& accumulator,
                 const Point& point) {
    Step step{accumulator, point};
    for (const auto& component : reduction.components) {
      step.elements.push_back(walk_.at(component.element, point));
      step.before.push_back(placeholder(component.step->type));
    }
    if (in_order_) {
      for (const Expr& before : step.before) step.after.push_back(placeholder(before->type));
    } else {
      step.after = is_guarded_ ? graph::after_guarded_step(reduction, step.before, step.elements)
                               : graph::after_step(reduction, step.before, step.elements);
      // The mask comes after the operand's expression, which makes something of an idle lane too.
      for (std::size_t n = 0; n < step.after.size() && across_lanes_; ++n)
        step.after[n] = where(walk_.mask(point), step.after[n], step.before[n]);
    }
    if (scans_) step.writes = walk_.writes(compute_.stores, point, step.after);
    return step;
  }

  // The terms of the innermost loop's one trip, each for all points before the next.
  TileWalk::Body steps(bool only_compensations = false) {
    std::vector<Step> all;
    for (const Point& term : walk_.points(folded_axes_)) {
      const int slot = across_lanes_ ? term[compute_.vector_axis] % slots() : 0;
      std::size_t number = 0;
      for (const Point& point : walk_.points(free_axes_, term)) {
        const std::size_t n = number++ * slots() + slot;
        if (!only_compensations) all.push_back(make_step(reduction_, accumulators_[n], point));
        if (compensation_sums_.contains(n))
          all.push_back(make_step(compensations_, compensation_sums_[n], point));
      }
    }
    std::vector<Expr> roots;
    for (const Step& step : all) {
      roots.insert(roots.end(), step.elements.begin(), step.elements.end());
      for (const auto& write : step.writes) roots.push_back(write.value);
    }
    std::vector<Line> lines =
        lines_gathered_later(walk_, roots, compute_.first_index + folded_axes_.back());
    return {roots, [this, all = std::move(all), lines = std::move(lines)] {
              walk_.prefetch();
              for (const auto& [buffer, offset] : lines) evaluator_.prefetch(buffer, offset);
              for (const Step& step : all) emit(step);
            }};
  }

  void emit(const Step& step) {
    const Variables& variables = step.accumulator;
    State state = get(variables);
    if (in_order_) {
      State elements;
      for (const Expr& element : step.elements)
        elements.push_back(builder_.broadcast(evaluator_(element), walk_.lanes()));
      state = combiner_.merge(state, combiner_.scan_lanes(elements));
      for (std::size_t n = 0; n < state.size(); ++n) evaluator_.bind(step.after[n], state[n]);
      const Value last = evaluator_(last_valid_lane(step.point));
      for (Value& value : state) value = extract_lane(value, last);
    } else {
      for (std::size_t n = 0; n < state.size(); ++n) evaluator_.bind(step.before[n], state[n]);
      for (std::size_t n = 0; n < state.size(); ++n)
        state[n] = builder_.broadcast(evaluator_(step.after[n]), variables[n].lanes);
    }
    for (std::size_t n = 0; n < state.size(); ++n) builder_.set(variables[n], state[n]);
    walk_.emit(step.writes);
  }

  [[nodiscard]] Expr last_valid_lane(const Point& point) const {
    const Expr last = ir::integer(walk_.lanes() - 1);
    if (is_true(walk_.mask(point))) return last;
    return min(walk_.stretch(compute_.vector_axis).valid -
                   std::int64_t{point[compute_.vector_axis]} * walk_.lanes() - 1,
               last);
  }

  State get(const Variables& variables) {
    State state;
    for (const Variable& variable : variables) state.push_back(builder_.get(variable));
    return state;
  }

  State result(std::size_t point) {
    State merged;
    for (int slot = 0; slot < slots(); ++slot) {
      State state = get(accumulators_[point * slots() + slot]);
      for (std::size_t which = 0; which < totalled_.size() && slot == 0; ++which)
        state[totalled_[which]] = builder_.get(totals_[point][which]);
      for (std::size_t n = 0; n < state.size(); ++n)
        state[n] = cast(components_[n].merge->type, state[n]);
      merged = slot == 0 ? state : combiner_.merge(merged, state);
    }
    return across_lanes_ ? combiner_.merge_lanes(merged) : merged;
  }

  Builder& builder_;
  Evaluator& evaluator_;
  TileWalk& walk_;
  const tile::Compute& compute_;
  tile::Reduction reduction_;
  std::vector<graph::Component>& components_;
  Combiner combiner_;

  std::vector<int> free_axes_;
  std::vector<int> folded_axes_;
  std::vector<ir::Range> ranges_;
  bool scans_ = false;
  /// The vectors run along a folded axis; and then, whether their lanes must be taken in order.
  bool across_lanes_ = false;
  bool in_order_ = false;
  /// It is emitting the second pass over a tile whose guards were dropped.
  bool is_guarded_ = false;

  std::vector<Point> points_;
  std::vector<Variables> accumulators_;
  /// The compensations' own reduction, and the components that they were taken out of.
  tile::Reduction compensations_;
  std::vector<int> compensated_;
  /// For each accumulator, the first with the same compensations; and for each such first, their
  /// sums.
  std::vector<std::size_t> summed_with_;
  std::map<std::size_t, Variables> compensation_sums_;
  /// The components that go in runs, their totals for each point, and the loop that makes the runs.
  std::vector<int> totalled_;
  std::vector<Variables> totals_;
  int run_level_ = -1;
  std::int64_t next_placeholder_ = 0;
};

}  // namespace

void emit_reduction(Builder& builder, Evaluator& evaluator, TileWalk& walk) {
  ReductionEmitter(builder, evaluator, walk).run();
}

}  // namespace kiln::cpu
