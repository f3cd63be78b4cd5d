#include "dsl/syntax/elaborate.h"

#include <algorithm>
#include <numbers>
#include <unordered_set>

#include "dsl/syntax/build.h"
#include "dsl/syntax/loops.h"
#include "dsl/syntax/random.h"
#include "ir/algebra/build.h"
#include "ir/scalar.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

using ir::Op;
using Operands = std::vector<ir::Expr>;

ir::Expr convert(const ir::Expr& value, DType type) {
  if (value->type == type) return value;
  if (const std::optional<std::int64_t> n = ir::as_integer(value)) {
    return is_float(type) ? ir::real(ir::round_to(type, number_of(value->type, *n)), type)
                          : ir::integer(ir::wrap_to(type, *n), type);
  }
  if (const std::optional<double> x = ir::as_real(value)) {
    return is_float(type) ? ir::real(ir::round_to(type, *x), type)
                          : ir::integer(saturate_to(type, *x), type);
  }
  return ir::make(Op::cast, type, {value});
}

DType resolve_weak_integer(const Node& node, DType wanted) {
  if (is_wide_unsigned(wanted) && literals_fit(node, wanted)) return wanted;
  if (!literals_fit(node, i64)) return u64;
  return wanted == i64 || wanted == u64 || !literals_fit(node, i32) ? i64 : i32;
}

// The type in which `node` is computed when its user wants a `wanted`.
DType resolve(const Node& node, DType wanted) {
  if (node.only_literals && is_float(wanted)) {
    return node.kind == Kind::literal && is_float(node.type) ? f64 : arithmetic_type(wanted);
  }
  if (node.weak && is_float(node.type)) return wanted == f64 ? f64 : f32;
  if (node.weak) return resolve_weak_integer(node, wanted);
  // A `where` keeps a narrow type only to be stored. In arithmetic its branches are widened, so
  // that a literal in one is not rounded first, and so that the mask stays outermost.
  const bool is_narrow_choice = node.kind == Kind::call && node.function == Function::where &&
                                node.type != arithmetic_type(node.type);
  const bool widens =
      wanted == arithmetic_type(wanted) && (is_float(wanted) || !is_float(node.type));
  return is_narrow_choice && widens ? wanted : node.type;
}

// The type that `node`, computed in `type`, wants of one of its operands.
DType wanted_of_operand(const Node& node, DType type, std::size_t operand) {
  if (node.kind == Kind::read) return i64;
  if (node.kind == Kind::custom_reduce) return node.state_types[operand % node.state_types.size()];
  if (node.kind == Kind::component) return node.weak ? type : node.operands[0]->type;
  if (node.kind == Kind::reduction) return node.weak ? type : node.operand_type;
  // Literals that are only cast meet no unsigned value, and may pass through negative ones.
  if (node.kind == Kind::cast && is_wide_unsigned(type) && node.operands[0]->weak &&
      !is_float(node.operands[0]->type))
    return i64;
  if (node.kind != Kind::call) return type;
  if (node.function == Function::where && operand == 0) return boolean;
  if (node.function == Function::bitcast) return node.operands[0]->type;
  if (info(node.function).rule == TypeRule::named) return i64;
  return info(node.function).rule == TypeRule::comparison ? node.operand_type : type;
}

DType widened_if(bool wide, DType type) { return wide && type == f32 ? f64 : type; }

// A little arithmetic in one type, in which to write the composite functions.
struct Formula {
  ir::Expr value;

  [[nodiscard]] Formula constant(double x) const {
    return {convert(ir::real(x, f64), value->type)};
  }
  [[nodiscard]] Formula apply(Op op) const { return {ir::make(op, value->type, {value})}; }
  [[nodiscard]] Formula apply(Op op, const Formula& other) const {
    return {ir::make(op, value->type, {value, other.value})};
  }
  Formula operator+(const Formula& other) const { return apply(Op::add, other); }
  Formula operator*(const Formula& other) const { return apply(Op::mul, other); }
  Formula operator/(const Formula& other) const { return apply(Op::div, other); }
};

ir::Expr sign_of(const Formula& x) {
  const DType type = x.value->type;
  const Formula one = x.constant(1);
  if (is_wide_unsigned(type)) return x.apply(Op::min, one).value;
  if (!is_float(type)) return x.apply(Op::max, x.constant(-1)).apply(Op::min, one).value;
  // What is left is a zero, which loses its sign as in NumPy, or a NaN.
  const Formula size = x.apply(Op::abs);
  const ir::Expr is_number = ir::make(Op::less, boolean, {x.constant(0).value, size.value});
  return ir::make(Op::where, type, {is_number, one.apply(Op::copysign, x).value, size.value});
}

ir::Expr expand(Function function, DType type, const Operands& operands) {
  const Formula x{operands[0]};
  const Formula one = x.constant(1);
  const auto one_plus_exp = [&](const Formula& u) { return one + u.apply(Op::exp); };
  // 0.5 (1 + tanh u) is 1 / (1 + exp(-2u)), which is cheaper and does not cancel for negative x.
  constexpr double kLinear = -2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = kLinear * 0.044715;

  switch (function) {
    case Function::greater: return ir::make(Op::less, boolean, {operands[1], operands[0]});
    case Function::greater_equal:
      return ir::make(Op::less_equal, boolean, {operands[1], operands[0]});
    case Function::isnan: return ir::make(Op::not_equal, boolean, {x.value, x.value});
    case Function::isinf:
      if (!is_float(x.value->type)) return expand(Function::isnan, type, operands);
      return ir::make(Op::equal, boolean, {x.apply(Op::abs).value, x.constant(inf).value});
    case Function::sign: return sign_of(x);
    case Function::random_uniform:
    case Function::random_normal: {
      const ir::Expr bits = ir::make(Op::random_bits, type == f32 ? u32 : u64, operands);
      return function == Function::random_uniform ? uniform_from(bits) : normal_from(bits);
    }
    case Function::clamp:
      return x.apply(Op::max, {operands[1]}).apply(Op::min, {operands[2]}).value;
    case Function::relu: return x.apply(Op::max, x.constant(0)).value;
    case Function::rsqrt: return (one / x.apply(Op::sqrt)).value;
    case Function::sigmoid: return (one / one_plus_exp(x.apply(Op::neg))).value;
    case Function::silu: return (x / one_plus_exp(x.apply(Op::neg))).value;
    case Function::gelu: {
      const Formula scaled = x * x.constant(std::numbers::sqrt2 / 2);
      return (x * x.constant(0.5) * (one + scaled.apply(Op::erf))).value;
    }
    case Function::gelu_tanh:
      return (x / one_plus_exp(x * (x * x * x.constant(kCubic) + x.constant(kLinear)))).value;
    default: internal_error("a function has neither a primitive nor an expansion");
  }
}

ir::Expr build_call(Function function, DType type, Operands operands) {
  const std::optional<Op> op = info(function).op;
  if (!op) return expand(function, type, operands);
  if (op == Op::bitcast && operands[0]->type == type) return operands[0];
  if (op == Op::bitcast && !is_float(type) && !is_float(operands[0]->type))
    return convert(operands[0], type);
  if (op == Op::pow && ir::as_real(operands[1]) == 2.0) {
    return ir::make(Op::mul, type, {operands[0], operands[0]});
  }
  if (op == Op::pow && operands[0]->op == Op::cast && !is_float(operands[0][0]->type) &&
      ir::as_real(operands[1]) == 1.0) {
    return operands[0];
  }
  if (!is_float(type) && class_of(*op) == ir::OpClass::rounding) return operands[0];
  if (op == Op::abs && is_wide_unsigned(type)) return operands[0];
  if (!is_float(type) && is_integer_arithmetic(*op)) {
    const std::optional<std::int64_t> a = ir::as_integer(operands.front());
    const std::optional<std::int64_t> b = ir::as_integer(operands.back());
    if (a && b) return ir::integer(ir::integer_arithmetic(*op, type, *a, *b), type);
  }
  return ir::make(*op, type, std::move(operands));
}

}  // namespace

void Elaborator::declare(const Tensor& tensor) {
  for (const DType type : types_of(tensor)) declare(tensor, type);
}

void Elaborator::declare(const Tensor& tensor, DType type) {
  ir::TensorInfo info;
  info.name = tensor.name;
  info.identity = tensor.identity;
  info.internal = tensor.internal;
  info.recompute = tensor.recompute;
  info.type = type;
  info.constant = tensor.constant;
  info.values = tensor.values;
  info.place = tensor.place;
  for (const NodePtr& extent : tensor.shape) info.shape.push_back(lower(extent, i64));
  tensors_.emplace(std::pair(&tensor, type), program_.tensors.size());
  program_.tensors.push_back(std::move(info));
}

IndexNumbers Elaborator::define(const Tensor& tensor, DType type) {
  declare(tensor, type);
  ir::TensorInfo& info = program_.tensors.back();
  info.kind = tensor.kind;
  info.scatter = tensor.scatter;
  for (const LoopPtr& loop : tensor.loops) own_names_.try_take(loop->step->name);
  if (tensor.kind == ir::TensorKind::carried) index_number(*tensor.loops.front()->step);
  for (const IndexPtr& index : tensor.indices) info.indices.push_back(index_number(*index));
  for (const NodePtr& part : tensor.position) info.position.push_back(lower(part, i64));
  if (tensor.base) info.base = number_of(*tensor.base, type);
  const bool accumulates = tensor.scatter == ir::ScatterKind::add;
  if (tensor.value) info.value = lower(tensor.value, accumulates ? arithmetic_type(type) : type);
  own_names_ = {};
  lowered_.clear();
  return std::exchange(own_indices_, {});
}

ir::Expr Elaborator::lower(const NodePtr& node, DType type) {
  // Most extents are one leaf.
  if (node->kind == Kind::literal || node->kind == Kind::size)
    return convert(build(*node, resolve(*node, type), {}), type);
  struct Frame {
    Typed item;
    DType wanted;
    Operands operands;
  };
  std::vector<Frame> path = {{{node, resolve(*node, type), false}, type, {}}};
  path.reserve(node->depth + 1);
  while (true) {
    Frame& frame = path.back();
    const auto& [here, own_type, in_wide_combiner] = frame.item;
    // Its operands cannot have been it.
    auto known = frame.operands.empty() ? lowered_.find(frame.item) : lowered_.end();
    if (const std::size_t next = frame.operands.size();
        known == lowered_.end() && next < here->operands.size()) {
      const NodePtr& operand = here->operands[next];
      const bool wide = here->kind == Kind::custom_reduce ? own_type == f64 : in_wide_combiner;
      const DType wanted = widened_if(wide, wanted_of_operand(*here, own_type, next));
      const bool stays_wide = wide && operand->combiner != 0;
      const DType computed = widened_if(stays_wide, resolve(*operand, wanted));
      if (operand->operands.empty() && operand->kind != Kind::read) {
        frame.operands.push_back(convert(build(*operand, computed, {}), wanted));
      } else {
        path.push_back({{operand, computed, stays_wide}, wanted, {}});
      }
      continue;
    }
    if (known == lowered_.end()) {
      known = lowered_.emplace(frame.item, build(*here, own_type, std::move(frame.operands))).first;
    }
    ir::Expr result = known->second;
    if (here->kind != Kind::custom_reduce) result = convert(result, frame.wanted);
    path.pop_back();
    if (path.empty()) return result;
    path.back().operands.push_back(std::move(result));
  }
}

ir::Expr Elaborator::build(const Node& node, DType type, Operands operands) {
  switch (node.kind) {
    case Kind::literal:
      return convert(is_float(node.type) ? ir::real(node.real, f64)
                                         : ir::integer(node.integer, literal_type(node)),
                     type);
    case Kind::size: return ir::size(size_number(node));
    case Kind::index: return ir::index(index_number(*node.indices.front()));
    case Kind::state: return ir::make(Op::state, type, {}, node.integer);
    case Kind::read: {
      // Only a provisional integer is read in a type that it does not have.
      const DType own = node.tensor->weak ? type : node.tensor->type;
      return convert(ir::make(Op::read, own, std::move(operands), number_of(*node.tensor, own)),
                     type);
    }
    case Kind::cast: return convert(operands[0], type);
    case Kind::call:
      if (composites_ == Composites::keep && is_float(type) && !info(node.function).op) {
        return ir::make(Op::tuple, type, std::move(operands), static_cast<int>(node.function));
      }
      return build_call(node.function, type, std::move(operands));
    case Kind::reduction:
      for (ir::Expr& index : bound_indices(node)) operands.push_back(std::move(index));
      return ir::make(Op::reduce, type, std::move(operands), static_cast<int>(node.reduction));
    case Kind::custom_reduce: return build_custom_reduce(node, operands);
    case Kind::component: return ir::make(Op::component, type, std::move(operands), node.integer);
  }
  internal_error("a node of no known kind");
}

ir::Expr Elaborator::build_custom_reduce(const Node& node, const Operands& operands) {
  const auto tuple = [](Operands list) {
    const DType type = list.front()->type;
    return ir::make(Op::tuple, type, std::move(list));
  };
  Operands tuples = {tuple(bound_indices(node))};
  const auto width = std::ssize(node.state_types);
  for (auto first = operands.begin(); first != operands.end(); first += width) {
    tuples.push_back(tuple({first, first + width}));
  }
  return ir::make(Op::custom_reduce, operands[0]->type, std::move(tuples),
                  ir::custom_reduce_value(node.scan, node.associative));
}

Operands Elaborator::bound_indices(const Node& node) {
  Operands list;
  for (const IndexPtr& index : node.indices) list.push_back(ir::index(index_number(*index)));
  return list;
}

int Elaborator::size_number(const Node& size) {
  const auto [entry, is_new] = sizes_.emplace(size.name, program_.sizes.size());
  if (is_new) program_.sizes.push_back({size.name, size.declared});
  std::optional<std::int64_t>& declared = program_.sizes[entry->second].declared;
  if (declared && size.declared && declared != size.declared) {
    refuse(place_, "the size {} is declared as {} and as {}; sizes of one name are the same size",
           size.name, *declared, *size.declared);
  }
  if (size.declared) declared = size.declared;
  if (is_new) sets_.emplace_back();
  std::vector<std::shared_ptr<FactSet>>& sets = sets_[entry->second];
  if (size.facts && std::ranges::count(sets, size.facts) == 0) sets.push_back(size.facts);
  return entry->second;
}

Nodes Elaborator::add_facts() {
  std::vector<std::pair<const Fact*, std::shared_ptr<FactSet>>> facts;
  std::unordered_set<const FactSet*> seen;
  for (const auto& sets : sets_) {
    for (const std::shared_ptr<FactSet>& original : sets) {
      const std::shared_ptr<FactSet>& set = current(original);
      if (set->facts.empty() || !seen.insert(set.get()).second) continue;
      for (const Fact& fact : set->facts) facts.emplace_back(&fact, set);
    }
  }
  std::ranges::sort(facts, {}, [](const auto& entry) { return entry.first->order; });
  Nodes conditions;
  for (const auto& [fact, set] : facts) {
    const std::size_t known = sets_.size();
    if (add_fact(*fact)) conditions.push_back(fact->condition);
    for (std::size_t size = known; size < sets_.size(); ++size) sets_[size].push_back(set);
  }
  return conditions;
}

bool Elaborator::add_fact(const Fact& fact) {
  const Node& comparison = *fact.condition;
  const ir::Expr left = lower(comparison.operands[0], i64);
  const ir::Expr right = lower(comparison.operands[1], i64);
  const ir::Expr condition = build_call(comparison.function, boolean, {left, right});
  if (ir::is_true(ir::build(condition->op, boolean, condition->operands)) ||
      std::ranges::count(program_.facts, condition, &ir::SizeFact::condition) != 0) {
    return false;
  }
  program_.facts.push_back({condition, fact.place});
  return true;
}

NodePtr Elaborator::size_node(std::size_t number) const {
  const auto& [name, declared, is_counter] = program_.sizes.at(number);
  const std::vector<std::shared_ptr<FactSet>>& sets = sets_[number];
  // Of several sizes with its name, the one that knows most.
  const auto count = [](const auto& set) { return current(set)->facts.size(); };
  Node node = *make_size(name, declared, place_);
  if (!sets.empty()) node.facts = *std::ranges::max_element(sets, {}, count);
  return std::make_shared<const Node>(std::move(node));
}

int Elaborator::index_number(const Index& index) {
  if (const auto known = own_indices_.find(&index); known != own_indices_.end()) {
    return known->second;
  }
  ir::IndexInfo info{index.is_step ? index.name : own_names_.take(index.name),
                     lower(index.extent, i64)};
  const auto count = static_cast<int>(program_.indices.size());
  const int number =
      index.is_step
          ? steps_.emplace(&index, count).first->second
          : indices_.emplace(std::pair(info.name, info.extent.get()), count).first->second;
  if (number == count) program_.indices.push_back(std::move(info));
  own_indices_.emplace(&index, number);
  return number;
}

}  // namespace kiln::ast
