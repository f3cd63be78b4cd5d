#include "graph/normalise.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "graph/combiners.h"
#include "graph/common_reductions.h"
#include "graph/guards.h"
#include "graph/powers.h"
#include "graph/short_reductions.h"
#include "graph/stepped_sums.h"
#include "graph/streaming.h"
#include "ir/accesses.h"
#include "ir/algebra/simplify.h"
#include "ir/associativity.h"
#include "support/fail.h"
#include "support/types.h"

namespace kiln::graph {
namespace {

// Sets of axes are the bits of one word.
constexpr std::size_t kMostAxes = 32;

// The indices that are bound at some place in a definition.
struct Scope {
  std::vector<Axis> axes;
  std::map<std::int64_t, int> axis_of_index;
  ir::Facts facts;
  GuardedMemo converted;
};

// The reductions that a later one may share, by their keys.
struct KnownReductions {
  /// Each stage, with its ReductionKey::dimensions.
  std::unordered_map<Expr, std::pair<int, std::vector<int>>> stages;
  /// The first stage of each reduction of the program.
  std::unordered_map<Expr, int> first_stages;
};

class Normaliser {
 public:
  Normaliser(std::shared_ptr<const ir::Program> program, std::span<const Expr> sizes)
      : program_(*program), sizes_(sizes) {
    graph_.program = std::move(program);
  }

  Graph run() {
    for (const ir::TensorInfo& info : program_.tensors) {
      defining_ = &info;
      recomputed_ = {};
      const int first = graph_.size();
      const int number = info.kind == ir::TensorKind::input ? add_input()
                         : info.kind == ir::TensorKind::map ? add_map()
                                                            : add_scatter();
      for (int part = first; part < graph_.size(); ++part) {
        if (part != number) graph_.stages[part].parent = number;
      }
      graph_.tensors[number].source = static_cast<int>(tensor_of_.size());
      tensor_of_.push_back(number);
    }
    int argument = program_.input_count;
    for (const ir::OutputInfo& output : program_.outputs)
      graph_.tensors[tensor_of_[output.tensor]].argument = argument++;
    return std::move(graph_);
  }

 private:
  int add_input() {
    Tensor tensor{.name = defining_->name,
                  .type = defining_->type,
                  .argument = graph_.size(),
                  .producer = graph_.size()};
    for (const Expr& dimension : defining_->shape) tensor.shape.push_back(extent(dimension));
    graph_.tensors.push_back(std::move(tensor));
    graph_.stages.emplace_back();
    return graph_.size() - 1;
  }

  int add_map() {
    Scope scope = enter({}, defining_->indices, Role::free);
    const int first = graph_.size();
    const Expr value = convert(defining_->value, scope, {});
    // A definition that is one reduction and nothing else needs no second stage.
    if (value->op == Op::read && value->value >= first &&
        value->operands == identity(static_cast<int>(scope.axes.size()))) {
      graph_.tensors[value->value].name = defining_->name;
      return static_cast<int>(value->value);
    }
    return graph_.add(defining_->name, {.axes = scope.axes}, value);
  }

  // A scatter is a copy of its base, updated in place. Sums are updated in the wide type.
  int add_scatter() {
    const ir::TensorInfo& info = *defining_;
    const bool widen = info.scatter == ir::ScatterKind::add &&
                       (info.type == f16 || info.type == bf16 || info.type == boolean);
    const DType type = widen ? arithmetic_type(info.type) : info.type;

    Scope scope = enter({}, info.indices, Role::free);
    Stage stage{.axes = scope.axes, .pinned = true};
    for (const Expr& coordinate : info.position)
      stage.position.push_back(convert(coordinate, scope, {}));
    stage.condition = check(info.base, info.position, stage.position, scope, {});
    Expr value = convert(info.value, scope, {});
    stage.base = add_copy(info.name + ".base", tensor_of_[info.base], type);
    graph_.stages[stage.base].pinned = true;

    if (info.scatter != ir::ScatterKind::assign) {
      const Op op = info.scatter == ir::ScatterKind::add   ? Op::add
                    : info.scatter == ir::ScatterKind::max ? Op::max
                                                           : Op::min;
      stage.combines = op;
      const DType wide = arithmetic_type(type);
      const Expr old = ir::make(Op::read, type, stage.position, graph_.size());
      value = cast(type, ir::build(op, wide, {cast(wide, old), cast(wide, value)}));
      value = where(stage.condition, value, ir::number(0, type));
    }
    const int number = graph_.add(widen ? info.name + ".wide" : info.name, std::move(stage), value);
    return widen ? add_copy(info.name, number, info.type) : number;
  }

  int add_copy(std::string name, int source, DType type) {
    Stage stage;
    for (const Expr& dimension : graph_.tensors[source].shape) {
      stage.axes.push_back({fmt::format("d{}", stage.axes.size()), dimension});
    }
    const Expr value = cast(type, graph_.read(source, identity(stage.axis_count())));
    return graph_.add(std::move(name), std::move(stage), value);
  }

  Expr extent(const Expr& as_written) {
    Scope none;
    return ir::simplify(max(convert(as_written, none, {}), ir::integer(0)));
  }

  Scope enter(const Scope& outer, std::span<const int> indices, Role role) {
    Scope scope{outer.axes, outer.axis_of_index};
    for (const int index : indices) {
      scope.axis_of_index[index] = static_cast<int>(scope.axes.size());
      scope.axes.push_back(
          {program_.indices[index].name, extent(program_.indices[index].extent), role});
    }
    if (scope.axes.size() > kMostAxes) {
      fail(ErrorCode::resource, "{} uses more indices at once than the limit of {}",
           defining_->name, kMostAxes);
    }
    scope.facts = facts_of(scope.axes);
    return scope;
  }

  // `guard` is nothing outside all guards, which is not the same as a guard that is always true:
  // see ir::is_checked_before_call().
  Expr convert(const Expr& expr, Scope& scope, const Expr& guard) {
    return scope.converted.find_or_make(expr, guard, guards_used_,
                                        [&] { return convert_anew(expr, scope, guard); });
  }

  Expr convert_anew(const Expr& expr, Scope& scope, const Expr& guard) {
    if (expr->op == Op::index) return ir::index(scope.axis_of_index.at(expr->value));
    if (expr->op == Op::size) return sizes_[expr->value];
    if (expr->op == Op::reduce || expr->op == Op::component) return extract(expr, scope, guard);
    if (const Expr narrow = narrowed_sum(expr)) return convert(narrow, scope, guard);
    for (const Expr& common : common_to_branches(expr))
      convert(common, scope, guard ? guard : ir::truth(true));

    std::vector<Expr> operands;
    for (std::size_t n = 0; n < expr->operands.size(); ++n) {
      const Expr inner = n == 0 ? Expr() : guard_of_operand(expr->op, n, operands[0]);
      operands.push_back(convert(expr[n], scope,
                                 inner && guard ? both(guard, inner)
                                 : inner        ? inner
                                                : guard));
    }
    if (expr->op != Op::read)
      return ir::build(expr->op, expr->type, std::move(operands), expr->value);
    const Expr inside =
        check(static_cast<int>(expr->value), expr->operands, operands, scope, guard);
    return where(inside, graph_.read(tensor_of_[expr->value], operands), ir::number(0, expr->type));
  }

  // The condition that an access must still be seen to meet when the kernel runs.
  Expr check(int tensor, std::span<const Expr> as_written, std::span<const Expr> position,
             const Scope& scope, const Expr& guard) {
    Expr needed = ir::truth(true);
    for (std::size_t n = 0; n < position.size(); ++n) {
      for (const Expr& side :
           conjuncts(is_inside(position[n], graph_.tensors[tensor_of_[tensor]].shape[n]))) {
        if (scope.facts.proves(side)) continue;
        ++guards_used_;
        if (ir::is_checked_before_call(as_written[n], static_cast<bool>(guard))) continue;
        ir::Facts facts = scope.facts;
        if (guard) facts.assume(guard);
        if (!facts.proves(side)) needed = both(needed, side);
      }
    }
    return ir::build(Op::require, boolean, {needed}, tensor);
  }

  // The low bits of a sum depend only on the low bits of its terms.
  static Expr narrowed_sum(const Expr& expr) {
    if (expr->op != Op::cast || is_float(expr->type) || size_of(expr->type) == 8 ||
        expr->type == boolean)
      return {};
    const Expr& sum = expr[0];
    if (sum->op != Op::reduce || sum->type != i64 ||
        static_cast<ir::ReductionKind>(sum->value) != ir::ReductionKind::sum)
      return {};
    std::vector<Expr> operands = sum->operands;
    const bool widened = operands[0]->op == Op::cast && !is_float(operands[0][0]->type);
    operands[0] = ir::make(Op::cast, i32, {widened ? operands[0][0] : operands[0]});
    return ir::make(Op::cast, expr->type, {ir::make(Op::reduce, i32, operands, sum->value)});
  }

  // Moves a reduction or a scan to a stage of its own, and reads that.
  Expr extract(const Expr& expr, Scope& outer, Expr guard) {
    const bool builtin = expr->op == Op::reduce;
    if (builtin && is_sort(static_cast<ir::ReductionKind>(expr->value)))
      return extract_sort(expr, outer, guard);
    const Expr& reduction = builtin ? expr : expr[0];
    const bool scan =
        builtin ? static_cast<ir::ReductionKind>(reduction->value) == ir::ReductionKind::cumsum
                : ir::scan_kind(reduction->value) != ir::ScanKind::none;
    std::vector<int> indices;
    for (const Expr& index :
         builtin ? std::span(reduction->operands).subspan(1) : std::span(reduction[0]->operands)) {
      indices.push_back(static_cast<int>(index->value));
    }
    const int scan_axis = scan ? outer.axis_of_index.at(indices[0]) : -1;
    const bool backward = !builtin && ir::scan_kind(reduction->value) == ir::ScanKind::backward;
    const Expr start_guard = scan && guard ? along_scan(guard, scan_axis, 0) : guard;
    if (scan && guard) guard = along_scan(guard, scan_axis, backward ? -1 : 1);
    Scope inner = enter(outer, scan ? std::span<const int>() : indices, Role::reduce);

    Reduced reduced;
    if (builtin) {
      std::vector<Expr> axes;
      std::vector<Expr> extents;
      for (const int index : indices) {
        axes.push_back(ir::index(inner.axis_of_index.at(index)));
        extents.push_back(inner.axes[axes.back()->value].extent);
      }
      reduced = builtin_reduction(static_cast<ir::ReductionKind>(reduction->value),
                                  convert(reduction[0], inner, guard), axes, extents);
    } else {
      reduced = {users_reduction(reduction, outer, inner, guard, start_guard),
                 accumulator(static_cast<int>(expr->value), expr->type)};
    }

    Stage stage{.axes = inner.axes, .reduction = std::move(reduced.reduction)};
    for (std::size_t n = 0; n < outer.axes.size(); ++n) stage.axes[n].role = Role::free;
    if (scan) stage.axes[scan_axis].role = Role::scan;
    keep_guard(stage, guard, start_guard);
    if (builtin && stage.reduction.sequential) mark_if_stepped(stage);
    const std::vector<Expr> position = drop_unused_axes(stage);
    if (backward) reverse_scan(stage);
    return read_reduction(expr, stage, reduced.value, position);
  }

  // The keys of a sort run along the axis of its ranks, if the two are as long. Otherwise they have
  // one of their own, which comes last.
  Expr extract_sort(const Expr& sort, Scope& outer, Expr guard) {
    const auto kind = static_cast<ir::ReductionKind>(sort->value);
    const int rank_axis = outer.axis_of_index.at(sort[1]->value);
    const Expr ranks = outer.axes[rank_axis].extent;
    const std::array along = {static_cast<int>(sort->operands.back()->value)};
    const Expr length = extent(program_.indices[along[0]].extent);
    Scope inner = enter(outer, std::span(along).first(length == ranks ? 0 : 1), Role::free);
    if (length == ranks) inner.axis_of_index[along[0]] = rank_axis;
    const int axis = inner.axis_of_index.at(along[0]);
    if (guard) guard = along_scan(guard, rank_axis, 0);

    const bool has_every_rank = ir::Facts().proves(less_equal(ranks, length));
    const std::array count = {has_every_rank ? ranks : ir::simplify(min(ranks, length))};
    Reduced sorted = builtin_reduction(kind, convert(sort[0], inner, guard), {}, count);
    Stage stage{.axes = inner.axes, .reduction = std::move(sorted.reduction)};
    for (Axis& each : stage.axes) each.role = Role::free;
    stage.axes[axis].role = Role::scan;
    keep_guard(stage, guard, guard);
    std::vector<Expr> position = drop_unused_axes(stage);
    std::ranges::replace(position, ir::index(axis), ir::index(rank_axis));
    const Expr read = read_reduction(sort, stage, sorted.value, position);
    if (has_every_rank) return read;
    return where(less(ir::index(rank_axis), length), read,
                 ir::number(gives_position(kind) ? -1 : 0, read->type));
  }

  // By how much a comparison's left side gains on its right with each step along an axis, or 0.
  static std::int64_t growth_of(const Expr& condition, int axis) {
    if (condition->op != Op::less && condition->op != Op::less_equal) return 0;
    // A side that stands still may be anything, such as a loaded i64.
    Expr gap = ir::integer(0);
    for (const int side : {0, 1}) {
      if (!uses(condition[side], axis)) continue;
      if (!is_exact(condition[side])) return 0;
      gap = gap + condition[side] * (1 - 2 * side);
    }
    return as_integer(slope(gap, axis).value_or(ir::integer(0))).value_or(0);
  }

  // The part of a guard that holds all the way to a position of a scan, if it holds there. A
  // condition on the scan's own axis does only if, in the scan's `direction`, it stays false once
  // it is false.
  static Expr along_scan(const Expr& guard, int axis, int direction) {
    Expr kept = ir::truth(true);
    bool is_whole = true;
    for (const Expr& part : conjuncts(guard)) {
      const bool holds = !uses(part, axis) || growth_of(part, axis) * direction > 0;
      // A condition that reads may itself rely on one that was dropped.
      is_whole &= holds;
      if (holds && (is_whole || is_data_free(part))) kept = both(kept, part);
    }
    return kept;
  }

  Reduction users_reduction(const Expr& reduction, Scope& outer, Scope& inner, const Expr& guard,
                            const Expr& start_guard) {
    Reduction result{.ordered = true, .sequential = !ir::is_associative(reduction)};
    const int count = static_cast<int>(reduction[1]->operands.size());
    auto renumber = ir::replacing(Op::state, [&](const Expr& state) {
      const int n = static_cast<int>(state->value);
      return n < count ? earlier(n, state->type) : later(n - count, state->type);
    });
    for (int n = 0; n < count; ++n) {
      const Expr merge = renumber(convert(reduction[3][n], inner, guard));
      result.components.push_back({convert(reduction[1][n], inner, guard),
                                   convert(reduction[2][n], outer, start_guard), merge, merge});
    }
    return result;
  }

  static std::vector<bool> axes_in_use(const Stage& stage) {
    std::vector<bool> used;
    const std::vector<Expr> all = stage.expressions();
    used.reserve(stage.axes.size());
    for (int n = 0; n < stage.axis_count(); ++n) {
      used.push_back(stage.axes[n].role != Role::free ||
                     std::ranges::any_of(all, [&](auto& e) { return uses(e, n); }));
    }
    return used;
  }

  // On its own, a reduction also runs where its guard is false or its surroundings are empty.
  void keep_guard(Stage& stage, const Expr& guard, const Expr& start_guard) {
    const std::vector<bool> used = axes_in_use(stage);
    ir::Facts facts;
    Expr needed = ir::truth(true);
    for (int n = 0; n < stage.axis_count(); ++n) {
      if (used[n]) facts.assume(n, {ir::integer(0), stage.axes[n].extent});
      if (!used[n]) needed = both(needed, less(ir::integer(0), stage.axes[n].extent));
    }
    const auto keep = [&](Expr& expr, const Expr& condition) {
      if (is_safe(expr, graph_, facts)) return;
      ++guards_used_;
      expr = where(condition ? both(needed, condition) : needed, expr, ir::number(0, expr->type));
    };
    for (Component& component : stage.reduction.components) {
      keep(component.element, guard);
      keep(component.initial, start_guard);
    }
  }

  // Gives the remaining dimensions in the old numbering.
  static std::vector<Expr> drop_unused_axes(Stage& stage) {
    const std::vector<bool> used = axes_in_use(stage);
    std::vector<Axis> axes;
    std::vector<Expr> renamed(used.size());
    std::vector<Expr> position;
    for (int n = 0; n < stage.axis_count(); ++n) {
      if (!used[n]) continue;
      if (stage.axes[n].role != Role::reduce) position.push_back(ir::index(n));
      renamed[n] = ir::index(static_cast<int>(axes.size()));
      axes.push_back(stage.axes[n]);
    }
    stage.axes = std::move(axes);
    stage.rewrite(ir::substituting(renamed));
    stage.position = identity(stage.rank());
    return position;
  }

  static void reverse_scan(Stage& stage) {
    const int axis = stage.scan_axis();
    const Expr mirrored = stage.axes[axis].extent - 1 - ir::index(axis);
    stage.rewrite([&](const Expr& expr) { return substitute(expr, axis, mirrored); });
  }

  // Equal reductions share a stage. A gradient's transposed copies, which are internal, stay apart.
  Expr read_reduction(const Expr& source, const Stage& stage, const Expr& value,
                      const std::vector<Expr>& position) {
    auto& stages = known().stages;
    const bool may_differ = depends_on_grouping(stage.reduction) && !defining_->internal;
    const ReductionKey plain = key_of(stage, value, false);
    const bool transposes = may_differ && !stages.contains(plain.key);
    const auto [key, dimensions] = transposes ? key_of(stage, value, true) : plain;
    if (stages.try_emplace(key, graph_.size(), dimensions).second) {
      stages.try_emplace(plain.key, graph_.size(), plain.dimensions);
      add_reduction(stage, value, may_differ ? key_of(source, program_) : Expr());
    }
    const auto& [number, its_dimensions] = stages.at(key);
    std::vector<Expr> there(position.size());
    for (std::size_t n = 0; n < there.size(); ++n)
      there[its_dimensions[n]] = position[dimensions[n]];
    return graph_.read(number, std::move(there));
  }

  void add_reduction(Stage stage, Expr value, const Expr& source_key) {
    const int number = graph_.size();
    const int first =
        source_key ? known().first_stages.emplace(source_key, number).first->second : number;
    if (first == number ? is_short(stage) : !graph_.stages[first].has_reduction())
      unroll_reduction(stage, value);
    const std::string name = fmt::format("{}.{}", defining_->name, graph_.size());
    const bool maximum = stage.has_reduction() && merges_by(Op::max, stage.reduction, 0);
    graph_.add(name, std::move(stage), value);
    if (maximum) reserve_weights(graph_, defining_->name + ".weights");
    if (first == number) return;
    run_in_order(graph_.stages[first]);
    run_in_order(graph_.stages[number]);
  }

  KnownReductions& known() { return defining_->recompute ? recomputed_ : ordinary_; }

  const ir::Program& program_;
  std::span<const Expr> sizes_;
  Graph graph_;
  std::vector<int> tensor_of_;
  const ir::TensorInfo* defining_ = nullptr;
  KnownReductions ordinary_;
  /// Those of the tensor in hand, if it is marked `recompute`.
  KnownReductions recomputed_;

  int guards_used_ = 0;
};

}  // namespace

Graph normalise(std::shared_ptr<const ir::Program> program, std::span<const Expr> sizes) {
  expect(program->loops.empty(), "a program with loops was not cut into steps");
  Graph graph = Normaliser(std::move(program), sizes).run();
  for (Stage& stage : graph.stages) {
    stage.simplify();
    expand_powers(stage);
  }
  prepare_streaming(graph);
  return graph;
}

}  // namespace kiln::graph
