#include "dsl/gradient/graph.h"

#include <algorithm>
#include <unordered_set>

#include "support/types.h"

namespace kiln::gradient {
namespace {

using ir::Polynomial;

constexpr std::int64_t kGuessedSize = 512;
// Positions are short. This bounds the work on one that is not.
constexpr int kTallestPosition = 16;

Stage derived_from(const Stage& like, Kind kind, DType type) {
  return {.kind = kind,
          .type = type,
          .name = like.name,
          .place = like.place,
          .pairwise = like.pairwise};
}

std::optional<Bounds> quotient_bounds(const Bounds& a, const Polynomial& divisor) {
  const auto floor = [&](const Polynomial& x) {
    return Polynomial(apply(Op::div, x.to_expr(), divisor.to_expr()));
  };
  if (divisor.constant() > 0) return Bounds{floor(a.low), floor(a.high)};
  // Were the divisor 0, no value would lie between these bounds of the dividend.
  const std::optional<Polynomial> count = (a.high + 1).divided_by(divisor);
  if (!count || !a.low.never_negative() || !divisor.never_negative()) return std::nullopt;
  return Bounds{0, *count - 1};
}

}  // namespace

bool is_differentiable(const Expr& node) {
  const bool is_sign =
      node->op == Op::tuple && static_cast<ast::Function>(node->value) == ast::Function::sign;
  return is_float(node->type) && node->op != Op::read && node->op != Op::bitcast && !is_sign &&
         class_of(node->op) != ir::OpClass::rounding;
}

bool is_guarded_product(const Expr& term) {
  return term->op == Op::where && term[1]->op == Op::mul && as_real(term[2]) == 0.0;
}

bool is_size_arithmetic(const Expr& expr) {
  return expr->last_index < 0 && expr->type == i64 && ir::is_linear(expr);
}

Exprs Stage::expressions() const {
  Exprs all = position;
  if (value) all.push_back(value);
  return all;
}

Exprs Graph::shape(int stage) const {
  Exprs extents;
  for (const int index : stages[stage].indices) extents.push_back(extent(index));
  return extents;
}

int Graph::add_index(std::string name, Expr extent) {
  indices.push_back({std::move(name), std::move(extent)});
  return static_cast<int>(indices.size()) - 1;
}

Numbers Graph::fresh_indices(const Numbers& like) {
  Numbers fresh;
  for (const int index : like) fresh.push_back(add_index(indices[index].name, extent(index)));
  return fresh;
}

Expr Graph::add(Stage stage) {
  if (stage.kind != Kind::input) {
    stage.varies = is_float(stage.type) &&
                   (varies(stage.value) || (stage.base >= 0 && stages[stage.base].varies));
  }
  stages.push_back(std::move(stage));
  return read(size() - 1);
}

Expr Graph::add_map(const Stage& like, Numbers over, const Expr& value) {
  Stage stage = derived_from(like, Kind::map, value->type);
  stage.keeping = like.keeping;
  stage.indices = std::move(over);
  stage.value = value;
  return add(std::move(stage));
}

Expr Graph::add_reduction(const Stage& like, ir::ReductionKind reduction, Numbers bound,
                          const Expr& element) {
  Stage stage =
      derived_from(like, Kind::reduction, gives_position(reduction) ? i64 : element->type);
  const Numbers used = indices_in({element});
  const Numbers free = keeps_first_index(reduction)
                           ? joined(without(used, {bound.begin() + 1, bound.end()}), {bound[0]})
                           : without(used, bound);
  const Numbers order = joined(like.scope(), free);
  stage.indices = without(order, without(order, free));
  stage.bound = std::move(bound);
  stage.reduction = reduction;
  stage.recompute = like.recompute;
  stage.value = element;
  return add(std::move(stage));
}

Expr Graph::add_scatter(const Stage& like, ir::ScatterKind kind, const Expr& base, Numbers bound,
                        Exprs position, const Expr& value) {
  Stage stage = derived_from(like, Kind::scatter, base->type);
  stage.scatter = kind;
  stage.base = number_of(base);
  stage.indices = stages[stage.base].indices;
  stage.bound = std::move(bound);
  stage.position = std::move(position);
  stage.value = value;
  return add(std::move(stage));
}

Expr Graph::read(int stage, Exprs position) const {
  return ir::make(Op::read, stages[stage].type, std::move(position), stage);
}

Expr Graph::read(int stage) const { return read(stage, position_of(stages[stage].indices)); }

Expr Graph::definition(const Expr& read) const {
  const Stage& stage = stages[number_of(read)];
  return substitute(stage.value, substitution(stage.indices, read->operands));
}

Numbers Graph::sources(int stage) const {
  Numbers list;
  if (stages[stage].base >= 0) list.push_back(stages[stage].base);
  for (const Expr& read : reads_in(stages[stage].expressions())) {
    if (!has(list, number_of(read))) list.push_back(number_of(read));
  }
  return list;
}

std::vector<bool> Graph::needed(const Numbers& roots, const Numbers& given) const {
  std::vector<bool> result(stages.size());
  for (const int root : roots) result[root] = true;
  for (int stage = size() - 1; stage >= 0; --stage) {
    if (!result[stage] || has(given, stage)) continue;
    for (const int source : sources(stage)) result[source] = true;
  }
  return result;
}

std::vector<Numbers> Graph::readers(const std::vector<bool>& live) const {
  std::vector<Numbers> result(stages.size());
  for (int stage = 0; stage < size(); ++stage) {
    if (!live[stage]) continue;
    for (const int source : sources(stage)) result[source].push_back(stage);
  }
  return result;
}

bool Graph::varies(const Expr& expr) const {
  std::unordered_set<Expr> varying;
  ir::for_each_node(expr, [&](const Expr& node) {
    const auto is_varying = [&](const Expr& operand) { return varying.contains(operand); };
    // A custom reduction has the type of its first component, whatever the others are.
    const bool passes =
        is_differentiable(node) || node->op == Op::tuple || node->op == Op::custom_reduce;
    if (node->op == Op::read ? stages[number_of(node)].varies
                             : passes && std::ranges::any_of(node->operands, is_varying)) {
      varying.insert(node);
    }
  });
  return varying.contains(expr);
}

Expr Graph::multiplication_in(const Expr& term) const {
  if (term->op == Op::mul) return term;
  const auto is_masked = [&](const Expr& factor) {
    Expr value = factor->op == Op::cast ? factor[0] : factor;
    if (value->op != Op::read) return false;
    // The weights may have been rounded.
    do {
      if (value->op == Op::read && stages[number_of(value)].kind != Kind::map) return false;
      value = value->op == Op::read ? stages[number_of(value)].value : value[0];
    } while (value->op == Op::cast || (value->op == Op::read && is_float(value->type)));
    return value->op == Op::where && as_real(value[2]) == 0.0;
  };
  const bool counts = is_guarded_product(term) &&
                      std::ranges::any_of(term[1]->operands, is_masked) && is_safe(term);
  return counts ? term[1] : Expr();
}

bool Graph::is_product(const Stage& stage) const {
  const Expr term = stage.is(ir::ReductionKind::sum) ? multiplication_in(stage.value) : Expr();
  if (!term) return false;
  const Numbers left = indices_in({term[0]});
  const Numbers right = indices_in({term[1]});
  return !without(stage.indices, left).empty() && !without(stage.indices, right).empty();
}

std::optional<Bounds> Graph::bounds(const Expr& integer) const {
  if (integer->op == Op::index) return Bounds{0, Polynomial(extent(number_of(integer))) - 1};
  if (is_size_arithmetic(integer)) return Bounds{Polynomial(integer), Polynomial(integer)};
  if (integer->operands.empty() || integer->height > kTallestPosition) return std::nullopt;
  const std::optional<Bounds> b = bounds(integer->operands.back());
  if (!b) return std::nullopt;
  const bool b_is_fixed = b->low == b->high;
  if (integer->op == Op::neg) return Bounds{b->high * -1, b->low * -1};
  if (integer->op == Op::mod && b->low.constant() > 0 && b_is_fixed) return Bounds{0, b->low - 1};

  const std::optional<Bounds> a = bounds(integer[0]);
  if (!a) return std::nullopt;
  const auto scaled = [](const Bounds& x, const Polynomial& by) -> std::optional<Bounds> {
    if (by.never_negative()) return Bounds{x.low * by, x.high * by};
    if ((by * -1).never_negative()) return Bounds{x.high * by, x.low * by};
    return std::nullopt;
  };
  switch (integer->op) {
    case Op::add: return Bounds{a->low + b->low, a->high + b->high};
    case Op::sub: return Bounds{a->low - b->high, a->high - b->low};
    case Op::mul:
      if (b_is_fixed) return scaled(*a, b->low);
      return a->low == a->high ? scaled(*b, a->low) : std::nullopt;
    case Op::div: return b_is_fixed ? quotient_bounds(*a, b->low) : std::nullopt;
    case Op::mod:
      if (b_is_fixed && quotient_bounds(*a, b->low)) return Bounds{0, b->low - 1};
      return std::nullopt;
    default: return std::nullopt;
  }
}

bool Graph::is_safe(const Expr& expr) const {
  return std::ranges::all_of(reads_in({expr}), [&](const Expr& read) {
    return std::ranges::equal(read->operands, shape(number_of(read)),
                              [&](auto& at, auto& extent) { return inside(at, extent).empty(); });
  });
}

Mask Graph::inside(const Expr& value, const Expr& extent) const {
  const std::optional<Bounds> range = bounds(value);
  Mask mask;
  if (!range || !range->low.never_negative()) {
    mask.push_back(apply(Op::less_equal, ir::integer(0), value));
  }
  if (!range || !(Polynomial(extent) - range->high - 1).never_negative()) {
    mask.push_back(apply(Op::less, value, extent));
  }
  return mask;
}

Mask Graph::not_empty(const Numbers& over) const {
  Mask mask;
  for (const int index : over)
    mask = restricted(mask, all_of(inside(ir::integer(0), extent(index))));
  return mask;
}

double Graph::typical_count(const Numbers& over) const {
  std::vector<std::int64_t> values;
  for (const ir::SizeInfo& size : sizes) values.push_back(size.declared.value_or(kGuessedSize));
  double count = 1;
  for (const int index : over) {
    count *=
        static_cast<double>(std::max<std::int64_t>(ir::evaluate_size(extent(index), values), 1));
  }
  return count;
}

}  // namespace kiln::gradient
