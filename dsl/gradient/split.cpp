#include "dsl/gradient/split.h"

#include <kiln/buffer.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "dsl/gradient/loops.h"
#include "dsl/syntax/elaborate.h"
#include "ir/loops.h"
#include "support/types.h"

namespace kiln::gradient {
namespace {

// The indices that are bound at some place in a definition.
struct Scope {
  Numbers indices = {};
  /// A bound index has a number of its own, since the one that it hides may be in a guard.
  Substitution renamed = {};
  Keeping keeping = Keeping::part;
  /// By node, and by guard if the node depends on that.
  std::map<std::pair<const ir::Node*, const ir::Node*>, std::pair<Expr, Expr>> converted = {};
};

ir::Program with_composites(const ast::Program& program) {
  ast::Elaborator elaborator({}, ast::Composites::keep);
  for (std::size_t n = 0; n < program.tensors.size(); ++n) {
    elaborator.define(*program.tensors[n], program.ir.tensors[n].type);
  }
  ir::Program result = elaborator.take_program();
  for (std::size_t n = 0; n < result.tensors.size(); ++n) {
    // A handle may have been renamed since the program was made.
    result.tensors[n].name = program.ir.tensors[n].name;
    result.tensors[n].loop = program.ir.tensors[n].loop;
  }
  result.sizes = program.ir.sizes;
  result.facts = program.ir.facts;
  result.outputs = program.ir.outputs;
  result.loops = program.ir.loops;
  return result;
}

// For each tensor, those that its value comes from.
std::vector<Numbers> sources_in(const ir::Program& program) {
  std::vector<Numbers> sources;
  for (const ir::TensorInfo& info : program.tensors) {
    Numbers& own = sources.emplace_back();
    if (info.base >= 0) own.push_back(info.base);
    Exprs roots = info.position;
    if (info.value) roots.push_back(info.value);
    for (const Expr& read : reads_in(roots)) own.push_back(number_of(read));
  }
  for (const ir::LoopInfo& loop : program.loops) {
    for (const ir::CarriedInfo& carried : loop.carried) {
      sources[carried.current] = {carried.initial, carried.next};
      sources[carried.last] = {carried.current};
      if (loop.until >= 0) sources[carried.last].push_back(loop.until);
    }
  }
  return sources;
}

// What the splitters of a program and of its loops share.
struct Source {
  Source(const ast::Program& whole, const Numbers& varying)
      : program(with_composites(whole)), may_vary(program.tensors.size()) {
    for (const int input : varying) may_vary[input] = true;
    if (program.loops.empty()) return;
    sources = sources_in(program);
    const auto is_varying = [&](int tensor) -> bool { return may_vary[tensor]; };
    for (std::vector<bool> before; before != may_vary;) {
      before = may_vary;
      for (std::size_t n = 0; n < sources.size(); ++n) {
        if (is_float(program.tensors[n].type) && std::ranges::any_of(sources[n], is_varying))
          may_vary[n] = true;
      }
    }
  }

  ir::Program program;
  /// Only if it has loops.
  std::vector<Numbers> sources;
  /// For the inputs, and for what loops carry.
  std::vector<bool> may_vary;
};

class Splitter {
 public:
  explicit Splitter(const Source& source) : source_(source), program_(source.program) {
    graph_.sizes = program_.sizes;
    graph_.facts = program_.facts;
    graph_.indices = program_.indices;
  }

  Graph run() && {
    add_tensors(0, static_cast<int>(program_.tensors.size()));
    for (const ir::OutputInfo& output : program_.outputs) {
      graph_.outputs.push_back(stage_of_.at(output.tensor));
    }
    return std::move(graph_);
  }

 private:
  void add_tensors(int first, int end) {
    for (int number = first; number < end; ++number) {
      const ir::TensorInfo& info = program_.tensors[number];
      if (info.kind == ir::TensorKind::carried) {
        add_whole_loop(program_.loops[info.loop]);
        number = program_.loops[info.loop].carried.back().last;
        continue;
      }
      owner_ = {.name = info.name, .recompute = info.recompute, .place = info.place};
      if (info.kind == ir::TensorKind::input) {
        add_input(number, source_.may_vary[number], info.values);
      } else {
        info.kind == ir::TensorKind::scatter ? add_scatter(info) : add_map(info);
      }
      Stage& stage = graph_.stages.back();
      stage.identity = info.identity;
      stage.internal = info.internal;
      stage.keeping = Keeping::named;
      stage_of_[number] = graph_.size() - 1;
    }
  }

  [[nodiscard]] Stage stage_like(int tensor, bool varies) const {
    const ir::TensorInfo& info = program_.tensors[tensor];
    return {.type = info.type,
            .name = info.name,
            .identity = info.identity,
            .internal = info.internal,
            .constant = info.constant,
            .place = info.place,
            .varies = varies};
  }

  int add_input(int tensor, bool varies, const std::shared_ptr<const Array>& values = {}) {
    Stage stage = stage_like(tensor, varies);
    stage.kind = Kind::input;
    stage.values = values;
    for (const Expr& extent : program_.tensors[tensor].shape)
      stage.indices.push_back(index_for(extent, stage.indices));
    const int number = number_of(graph_.add(std::move(stage)));
    if (!values) graph_.inputs.push_back(number);
    return stage_of_[tensor] = number;
  }

  // In the graph of a body, the number of a step is read from an input.
  int add_step(int index) {
    steps_[index] =
        graph_.add({.kind = Kind::input, .type = i64, .name = graph_.indices[index].name});
    return graph_.inputs.emplace_back(graph_.size() - 1);
  }

  void add_whole_loop(const ir::LoopInfo& info) {
    Splitter inner(source_);
    inner.graph_.is_step = true;
    Loop loop{.body = {},
              .step = inner.add_step(info.index),
              .index = program_.indices[info.index],
              .place = info.place};
    for (const auto& [index, read] : steps_)
      loop.captures.push_back({inner.add_step(index), number_of(read)});
    const auto capture = [&](int tensor) {
      if (tensor >= first_tensor(info) || inner.stage_of_.contains(tensor)) return;
      const int outer = stage_of_.at(tensor);
      loop.captures.push_back({inner.add_input(tensor, graph_.stages[outer].varies), outer});
    };
    const int after_carried = info.carried.back().current + 1;
    for (int tensor = after_carried; tensor < end_of_body(info); ++tensor)
      std::ranges::for_each(source_.sources[tensor], capture);
    if (info.until >= 0) capture(info.until);
    for (const ir::CarriedInfo& carried : info.carried) {
      capture(carried.next);
      inner.add_input(carried.current, source_.may_vary[carried.current]);
    }
    inner.add_tensors(after_carried, end_of_body(info));

    std::vector<Stage> lasts;
    for (const auto& [current, initial, next, last] : info.carried) {
      loop.carried.push_back(
          {inner.stage_of_.at(current), stage_of_.at(initial), inner.stage_of_.at(next)});
      inner.graph_.outputs.push_back(loop.carried.back().next);
      lasts.push_back(stage_like(last, source_.may_vary[last]));
    }
    if (info.until >= 0) loop.until = inner.stage_of_.at(info.until);
    loop.body = std::move(inner.graph_);
    add_records(loop);
    int result = add_loop(graph_, std::move(loop), std::move(lasts));
    for (const ir::CarriedInfo& carried : info.carried) stage_of_[carried.last] = result++;
  }

  // Named like one of the user's with that extent, so that a gradient reads as the program does.
  int index_for(const Expr& extent, const Numbers& taken) {
    for (int index = 0; index < std::ssize(graph_.indices); ++index) {
      if (graph_.extent(index) == extent && !has(taken, index)) return index;
    }
    return graph_.add_index(fmt::format("i{}", taken.size()), extent);
  }

  void add_map(const ir::TensorInfo& info) {
    Scope scope{info.indices, steps_};
    const int first = graph_.size();
    const Expr value = convert(info.value, scope, {});
    const bool is_whole = graph_.size() > first && value == graph_.read(graph_.size() - 1) &&
                          graph_.stages.back().indices == info.indices;
    if (!is_whole) graph_.add_map(owner_, info.indices, value);
  }

  void add_scatter(const ir::TensorInfo& info) {
    Scope scope{.indices = info.indices, .renamed = steps_, .keeping = Keeping::element};
    Stage draft{.bound = info.indices};
    for (const Expr& part : info.position) draft.position.push_back(convert(part, scope, {}));
    Expr value = convert(info.value, scope, {});
    const Expr base = graph_.read(stage_of_.at(info.base));
    const bool competes = info.scatter != ir::ScatterKind::add &&
                          (info.scatter != ir::ScatterKind::assign || !is_injective(draft));
    if (competes && (graph_.varies(value) || graph_.varies(base))) {
      value = stored(value, info.indices);
    }
    graph_.add_scatter(owner_, info.scatter, base, info.indices, draft.position, value);
  }

  // The winners of a scatter are found by their values, so those must be computed only once: two
  // copies of a formula may round differently. What a scatter gives is always in memory.
  Expr stored(const Expr& value, const Numbers& scope) {
    const bool is_stored = value->op == Op::read && graph_.stages[value->value].kind == Kind::input;
    if (is_stored || !contains(value, Op::read) || scope.size() > kMaxRank) return value;
    const Expr zeros = graph_.add_map(owner_, scope, constant(0, value->type));
    return graph_.add_scatter(owner_, ir::ScatterKind::assign, zeros, scope, position_of(scope),
                              value);
  }

  Expr convert(const Expr& expr, Scope& scope, const Mask& guard) {
    if (expr->op == Op::index) return substitute(expr, scope.renamed);
    if (expr->operands.empty() && expr->op != Op::read) return expr;
    // What has been converted outside all guards is evaluated anyway.
    if (const auto known = scope.converted.find({expr.get(), nullptr});
        known != scope.converted.end()) {
      return known->second.first;
    }
    const bool binds = contains(expr, Op::reduce) || contains(expr, Op::custom_reduce);
    const Expr key = guard.empty() ? Expr() : binds ? all_of(guard) : ir::truth(false);
    auto& [result, owned_key] = scope.converted[{expr.get(), key.get()}];
    owned_key = key;
    if (!result) {
      const Expr converted = convert_anew(expr, scope, guard);
      result = guard.empty() ? outline(converted, scope) : converted;
    }
    return result;
  }

  Expr convert_anew(const Expr& expr, Scope& scope, const Mask& guard) {
    if (expr->op == Op::reduce) return extract_reduction(expr, scope, guard);
    if (expr->op == Op::component) return extract_custom_reduce(expr, scope, guard);
    const bool guards =
        expr->op == Op::where || expr->op == Op::logical_and || expr->op == Op::logical_or;
    Exprs operands;
    for (const Expr& operand : expr->operands) {
      Mask inner = guard;
      if (guards && !operands.empty()) {
        const bool when_false = expr->op == Op::logical_or || operands.size() == 2;
        inner.push_back(when_false ? opposite(operands[0]) : operands[0]);
      }
      const Expr converted = convert(operand, scope, inner);
      operands.push_back(converted);
    }
    if (expr->op == Op::read)
      return read(stage_of_.at(number_of(expr)), std::move(operands), scope);
    return ir::make(expr->op, expr->type, std::move(operands), expr->value);
  }

  // Broadcasting reads a dimension of one element at 0. An index of that extent is the same, and
  // lets a batch of one be treated as any other.
  Expr read(int stage, Exprs position, const Scope& scope) const {
    const Exprs shape = graph_.shape(stage);
    Numbers units = without(scope.indices, indices_in(position));
    std::erase_if(units, [&](int index) { return graph_.extent(index) != ir::integer(1); });
    for (std::size_t n = 0, next = 0; n < position.size() && next < units.size(); ++n) {
      if (position[n] != ir::integer(0) || shape[n] != ir::integer(1)) continue;
      position[n] = ir::index(units[next++]);
    }
    return graph_.read(stage, std::move(position));
  }

  // Gives an operation a stage with only the dimensions that it moves along. Its derivative is then
  // worked out once for each of its own elements, and the cut may choose to save it.
  Expr outline(const Expr& expr, const Scope& scope) {
    const bool widens = expr->op == Op::cast && expr->type == arithmetic_type(expr[0]->type);
    if (expr->op == Op::read || widens || !contains(expr, Op::read)) return expr;
    if (!is_float(expr->type) && (expr->type != boolean || !compares_floats(expr))) return expr;
    const Numbers used = without(scope.indices, without(scope.indices, indices_in({expr})));
    if (used != scope.indices && !graph_.is_safe(expr)) return expr;
    Stage like = owner_;
    like.keeping = used.size() > kMaxRank ? Keeping::element : scope.keeping;
    return shared(expr, used, {}, [&] { graph_.add_map(like, used, expr); });
  }

  // One formula has one stage, whatever its indices are called. `add` makes it if it is new.
  Expr shared(const Expr& formula, const Numbers& free, const Numbers& bound,
              const std::function<void()>& add) {
    const Numbers all = joined(free, bound);
    Numbers anonymous(all.size());
    std::iota(anonymous.begin(), anonymous.end(), 0);
    Exprs key = {substitute(formula, substitution(all, position_of(anonymous)))};
    for (const int index : all) key.push_back(graph_.extent(index));
    const auto [entry, is_new] =
        stages_.emplace(ir::make(Op::tuple, i64, key, std::ssize(free)), graph_.size());
    if (is_new) add();
    return graph_.read(entry->second, position_of(free));
  }

  // The test of a float mask for -inf does not count: the mask is needed beside it anyway.
  static bool compares_floats(const Expr& condition) {
    const bool tests_mask =
        condition->op == Op::not_equal && std::isinf(as_real(condition[1]).value_or(0));
    return is_float(condition[0]->type) && !tests_mask;
  }

  Scope enter(const Scope& outer, std::span<const Expr> bound, Numbers& numbers) {
    Scope inner{outer.indices, outer.renamed, Keeping::element};
    for (const Expr& index : bound) {
      const int own = number_of(index);
      numbers.push_back(has(outer.indices, own) ? graph_.fresh_indices({own})[0] : own);
      inner.renamed[own] = ir::index(numbers.back());
      inner.indices.push_back(numbers.back());
    }
    return inner;
  }

  // On its own, a reduction also runs where its guard is false, or its surroundings are empty.
  Expr guarded(const Expr& element, const Scope& outer, Mask guard) {
    if (graph_.is_safe(element)) return element;
    guard.insert(guard.begin(),
                 all_of(graph_.not_empty(without(outer.indices, indices_in({element})))));
    return Masked{restricted({}, all_of(guard)), element}.plain();
  }

  // An element of a scan is needed if the guard holds at any position from there on.
  Mask along_scan(const Mask& guard, int axis, std::optional<Op> order) {
    if (!uses(all_of(guard), {axis})) return guard;
    const Expr other = ir::index(graph_.fresh_indices({axis})[0]);
    const Expr here = ir::index(axis);
    Mask there = substitute(guard, {{axis, other}});
    if (order) {
      there.push_back(order == Op::less ? apply(Op::less_equal, here, other)
                                        : apply(Op::less_equal, other, here));
    }
    return {
        graph_.add_reduction(owner_, ir::ReductionKind::any, {number_of(other)}, all_of(there))};
  }

  // Sorted keys that vary are gathered from their positions, so their gradient is a gather's.
  Expr extract_sort(const Expr& expr, Scope& outer, const Mask& guard) {
    const auto reduction = static_cast<ir::ReductionKind>(expr->value);
    Stage like = owner_;
    like.indices = outer.indices;
    const int rank = number_of(substitute(expr[1], outer.renamed));
    const Mask own_guard = along_scan(guard, rank, std::nullopt);
    Numbers bound = {rank};
    Scope inner = enter(outer, std::span(expr->operands).last(1), bound);
    const Expr key = guarded(convert(expr[0], inner, own_guard), outer, own_guard);
    if (gives_position(reduction) || !graph_.varies(key))
      return graph_.add_reduction(like, reduction, bound, key);
    const Expr position = graph_.add_reduction(like, ir::ReductionKind::argsort, bound, key);
    return Masked{graph_.inside(ir::index(rank), graph_.extent(bound[1])),
                  substitute(key, {{bound[1], position}})}
        .plain();
  }

  Expr extract_reduction(const Expr& expr, Scope& outer, const Mask& guard) {
    const auto reduction = static_cast<ir::ReductionKind>(expr->value);
    if (is_sort(reduction)) return extract_sort(expr, outer, guard);
    Stage like = owner_;
    like.indices = outer.indices;
    Numbers bound;
    Mask own_guard = guard;
    Scope inner{outer.indices, outer.renamed};
    if (reduction == ir::ReductionKind::cumsum) {
      bound = {number_of(substitute(expr[1], outer.renamed))};
      own_guard = along_scan(guard, bound[0], Op::less);
    } else {
      inner = enter(outer, std::span(expr->operands).subspan(1), bound);
    }
    // The last operation stays with the reduction, so that a product is seen to be one.
    const bool multiplies = expr[0]->op == Op::mul || is_guarded_product(expr[0]);
    Expr element =
        multiplies ? convert_anew(expr[0], inner, own_guard) : convert(expr[0], inner, own_guard);
    if (multiplies && own_guard.empty() && !graph_.multiplication_in(element)) {
      element = outline(element, inner);
    }
    const Expr safe = guarded(element, outer, own_guard);
    const auto add = [&] { return graph_.add_reduction(like, reduction, bound, safe); };
    // A softmax may spell its maximum twice, and it cancels only if the two are one.
    if (reduction != ir::ReductionKind::max && reduction != ir::ReductionKind::min) return add();
    const Numbers free = without(outer.indices, without(outer.indices, indices_in({safe})));
    return shared(ir::make(Op::reduce, safe->type, {safe}, expr->value), free, bound, add);
  }

  Expr extract_custom_reduce(const Expr& component, Scope& outer, const Mask& guard) {
    const Expr& reduction = component[0];
    const auto kind = ir::scan_kind(reduction->value);
    Stage stage = owner_;
    Mask element_guard = guard;
    Mask start_guard = guard;
    Scope inner{outer.indices, outer.renamed};
    if (kind == ir::ScanKind::none) {
      inner = enter(outer, reduction[0]->operands, stage.bound);
    } else {
      stage.bound = {number_of(substitute(reduction[0][0], outer.renamed))};
      const bool forward = kind == ir::ScanKind::forward;
      element_guard = along_scan(guard, stage.bound[0], forward ? Op::less : Op::less_equal);
      start_guard = along_scan(guard, stage.bound[0], std::nullopt);
    }
    const auto tuple = [&](const Expr& parts, Scope& scope, const Mask& own_guard) {
      Exprs list;
      for (const Expr& part : parts->operands) {
        list.push_back(guarded(convert(part, scope, own_guard), outer, own_guard));
      }
      return ir::make(Op::tuple, parts->type, std::move(list));
    };
    const Expr elements = tuple(reduction[1], inner, element_guard);
    const Expr initial = tuple(reduction[2], outer, start_guard);
    const Exprs parts = {ir::make(Op::tuple, i64, position_of(stage.bound)), elements, initial,
                         reduction[3]};
    stage.kind = Kind::custom_reduce;
    stage.type = component->type;
    stage.value = ir::make(Op::component, stage.type,
                           {ir::make(Op::custom_reduce, reduction->type, parts, reduction->value)},
                           component->value);
    stage.indices = without(outer.indices, without(outer.indices, indices_in({stage.value})));
    return graph_.add(std::move(stage));
  }

  const Source& source_;
  const ir::Program& program_;
  Graph graph_;
  std::unordered_map<int, int> stage_of_;
  /// What stands for the index of each enclosing loop.
  Substitution steps_;
  std::unordered_map<Expr, int> stages_;
  /// The name and the place of the definition in hand.
  Stage owner_;
};

}  // namespace

Graph split(const ast::Program& program, const Numbers& varying) {
  const Source source(program, varying);
  return Splitter(source).run();
}

bool is_injective(const Stage& scatter) {
  return std::ranges::all_of(scatter.bound, [&](int index) {
    return std::ranges::any_of(scatter.position, [&](const Expr& part) {
      const ir::Polynomial whole(part);
      const std::int64_t step = whole.coefficient_of(ir::index(index)).constant().value_or(0);
      return step != 0 &&
             (whole - ir::Polynomial(ir::index(index)) * step).to_expr()->last_index < 0;
    });
  });
}

}  // namespace kiln::gradient
