#include "dsl/gradient/split.h"

#include <kiln/buffer.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "dsl/syntax/elaborate.h"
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

class Splitter {
 public:
  explicit Splitter(const ast::Program& program) {
    ast::Elaborator elaborator({}, ast::Composites::keep);
    for (std::size_t n = 0; n < program.tensors.size(); ++n) {
      elaborator.define(*program.tensors[n], program.ir.tensors[n].type);
    }
    program_ = elaborator.program();
    // A handle may have been renamed since the program was made.
    for (std::size_t n = 0; n < program_.tensors.size(); ++n) {
      program_.tensors[n].name = program.ir.tensors[n].name;
    }
    program_.outputs = program.ir.outputs;
    graph_.sizes = program.ir.sizes;
    graph_.facts = program.ir.facts;
    graph_.indices = program_.indices;
  }

  Graph run(const Numbers& varying) && {
    for (const ir::TensorInfo& info : program_.tensors) {
      owner_ = {.name = info.name, .recompute = info.recompute, .place = info.place};
      switch (info.kind) {
        case ir::TensorKind::input: add_input(info, has(varying, graph_.size())); break;
        case ir::TensorKind::map: add_map(info); break;
        case ir::TensorKind::scatter: add_scatter(info); break;
        default: fail(ErrorCode::program, "{}: grad: a loop has no gradient", info.place);
      }
      Stage& stage = graph_.stages.back();
      stage.identity = info.identity;
      stage.internal = info.internal;
      stage.keeping = Keeping::named;
      stage_of_.push_back(graph_.size() - 1);
    }
    for (const ir::OutputInfo& output : program_.outputs) {
      graph_.outputs.push_back(stage_of_[output.tensor]);
    }
    return std::move(graph_);
  }

 private:
  void add_input(const ir::TensorInfo& info, bool varies) {
    Stage stage = owner_;
    stage.kind = Kind::input;
    stage.type = info.type;
    stage.constant = info.constant;
    stage.values = info.values;
    stage.varies = varies;
    for (const Expr& extent : info.shape) stage.indices.push_back(index_for(extent, stage.indices));
    const int number = number_of(graph_.add(std::move(stage)));
    if (!info.values) graph_.inputs.push_back(number);
  }

  // Named like one of the user's with that extent, so that a gradient reads as the program does.
  int index_for(const Expr& extent, const Numbers& taken) {
    for (int index = 0; index < std::ssize(graph_.indices); ++index) {
      if (graph_.extent(index) == extent && !has(taken, index)) return index;
    }
    return graph_.add_index(fmt::format("i{}", taken.size()), extent);
  }

  void add_map(const ir::TensorInfo& info) {
    Scope scope{info.indices};
    const int first = graph_.size();
    const Expr value = convert(info.value, scope, {});
    const bool is_whole = graph_.size() > first && value == graph_.read(graph_.size() - 1) &&
                          graph_.stages.back().indices == info.indices;
    if (!is_whole) graph_.add_map(owner_, info.indices, value);
  }

  void add_scatter(const ir::TensorInfo& info) {
    Scope scope{.indices = info.indices, .keeping = Keeping::element};
    Stage draft{.bound = info.indices};
    for (const Expr& part : info.position) draft.position.push_back(convert(part, scope, {}));
    Expr value = convert(info.value, scope, {});
    const Expr base = graph_.read(stage_of_[info.base]);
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
    if (expr->op == Op::read) return read(stage_of_[expr->value], std::move(operands), scope);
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

  ir::Program program_;
  Graph graph_;
  Numbers stage_of_;
  std::unordered_map<Expr, int> stages_;
  /// The name and the place of the definition in hand.
  Stage owner_;
};

}  // namespace

Graph split(const ast::Program& program, const Numbers& varying) {
  return Splitter(program).run(varying);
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
