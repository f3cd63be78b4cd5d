// The typing rules.

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <limits>

#include "dsl/lexer.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/loops.h"
#include "ir/scalar.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

bool is_weak_integer(const Node& node) { return node.weak && !is_float(node.type); }
bool has_float_width(const NodePtr& node) { return is_float(node->type) && !node->weak; }

bool mentions(const std::vector<IndexPtr>& list, const IndexPtr& index) {
  return std::ranges::find(list, index) != list.end();
}

std::vector<IndexPtr> without(std::vector<IndexPtr> list, const std::vector<IndexPtr>& bound) {
  std::erase_if(list, [&](const IndexPtr& index) { return mentions(bound, index); });
  return list;
}

// A node with the facts that follow from its operands, whatever it does with them.
Node node_over(Kind kind, Nodes operands, const Place& place) {
  Node node{.kind = kind, .operands = std::move(operands)};
  for (const NodePtr& operand : node.operands) {
    node.depth = std::max(node.depth, operand->depth + 1);
    add_indices(node.free_indices, operand->free_indices);
    if (node.combiner == 0) node.combiner = operand->combiner;
    if (node.combiner != operand->combiner) check_outside_combiner(*operand, place);
  }
  if (node.depth > kMaxDepth) {
    fail_at(place, ErrorCode::resource,
            "this expression is nested more than {} deep; make a part of it a tensor, or use a "
            "reduction",
            kMaxDepth);
  }
  return node;
}

NodePtr share(Node node) { return std::make_shared<const Node>(std::move(node)); }

DType common_integer_type(std::span<const NodePtr> values) {
  const auto has = [&](DType type) {
    return std::ranges::any_of(values, [&](auto& value) { return value->type == type; });
  };
  if (has(u64)) return u64;
  if (has(i64)) return i64;
  if (!has(u32)) return i32;
  const auto is_signed = [](auto& value) {
    return !value->weak && lowest_integer(value->type) < 0;
  };
  return std::ranges::any_of(values, is_signed) ? i64 : u32;
}

// Gives `node` the type in which arithmetic on `values` is done.
void take_common_type(Node& node, std::span<const NodePtr> values, bool real, const Place& place) {
  const auto any = [&](auto test) { return std::ranges::any_of(values, test); };
  if (real || any([](auto& value) { return is_float(value->type); })) {
    node.type = any([](auto& value) { return value->type == f64; }) ? f64 : f32;
    node.weak = !any(has_float_width);
    return;
  }
  node.type = common_integer_type(values);
  node.weak = !any([](auto& value) { return !value->weak; });
  for (const NodePtr& value : values) {
    if (!node.weak) check_literals_fit(*value, node.type, place);
    node.lowest = std::min(node.lowest, value->lowest);
    node.highest = std::max(node.highest, value->highest);
  }
}

// A narrow type survives a `where` if the other branch has it too, or is literals. An integer type
// must hold them.
bool keeps_type(const Node& kept, const Node& other) {
  if (kept.weak) return false;
  if (!other.weak && other.type == kept.type) return true;
  if (!other.only_literals) return false;
  return is_float(kept.type) || (!is_float(other.type) && literals_fit(other, kept.type));
}

void type_choice(Node& node, const Place& place) {
  const Node& a = *node.operands[1];
  const Node& b = *node.operands[2];
  take_common_type(node, std::span(node.operands).subspan(1), false, place);
  node.only_literals = a.only_literals && b.only_literals;
  if (!a.only_literals && keeps_type(a, b)) node.type = a.type;
  if (!b.only_literals && keeps_type(b, a)) node.type = b.type;
  if (a.type == boolean && b.type == boolean) node.type = boolean;
}

void type_shift(Node& node, const Place& place) {
  const Node& left = *node.operands[0];
  if (!left.weak) node.type = arithmetic_type(left.type);
  if (!node.weak) check_literals_fit(*node.operands[1], node.type, place);
}

void type_call(Node& node, const Place& place) {
  const FunctionInfo& function = info(node.function);
  if (function.rule == TypeRule::choice) return type_choice(node, place);
  if (function.rule == TypeRule::logical) {
    node.type = boolean;
    return;
  }
  take_common_type(node, node.operands, function.rule == TypeRule::real, place);
  if (function.rule == TypeRule::comparison) {
    for (const NodePtr& operand : node.operands) check_literals_fit(*operand, node.type, place);
    node.operand_type = std::exchange(node.type, boolean);
    node.weak = false;
    return;
  }
  if (is_float(node.type) &&
      (function.rule == TypeRule::bitwise || function.rule == TypeRule::shift)) {
    refuse(place, "'{}' needs integers, but an operand is {}; cast it first", function.spelling,
           to_string(node.type));
  }
  if (function.rule == TypeRule::shift) type_shift(node, place);
  // No other product of two narrow integers can pass the range of i32.
  const auto is_u16 = [](const NodePtr& operand) { return operand->type == u16; };
  if (node.function == Function::mul && std::ranges::all_of(node.operands, is_u16)) node.type = i64;
  node.size_arithmetic = !is_float(node.type) && node.function != Function::popcount &&
                         node.function != Function::sign &&
                         std::ranges::all_of(node.operands, &Node::size_arithmetic);
}

void check_arity(Function function, const Nodes& operands, const Place& place) {
  const FunctionInfo& facts = info(function);
  if (std::ssize(operands) == facts.arity) return;
  refuse(place, "{} takes {}{} {}, not {}", facts.spelling,
         facts.rule == TypeRule::named ? "a type and " : "", facts.arity,
         facts.arity == 1 ? "argument" : "arguments", operands.size());
}

// One with no width gets that of `type`, if arithmetic is done at that width.
NodePtr operand_of_bitcast(DType type, NodePtr operand, const Place& place) {
  if (operand->weak && size_of(type) >= 4) {
    const bool is_long = size_of(type) == 8;
    DType own = is_long ? f64 : f32;
    if (!is_float(operand->type)) {
      own = is_long ? i64 : i32;
      if (!literals_fit(*operand, own)) own = is_long ? u64 : u32;
    }
    check_literals_fit(*operand, own, place);
    operand = make_cast(own, operand, place);
  }
  if (type == boolean || operand->type == boolean)
    refuse(place, "bitcast cannot take or give a bool; use cast");
  if (size_of(type) != size_of(operand->type)) {
    refuse(
        place, "bitcast needs types of one width, but {} has {} bits and {} has {}; cast it first",
        to_string(operand->type), 8 * size_of(operand->type), to_string(type), 8 * size_of(type));
  }
  return operand;
}

void check_random(Function function, DType type, const Nodes& operands, const Place& place) {
  const std::string_view name = info(function).spelling;
  const bool gives_bits = function == Function::random_bits;
  if (gives_bits ? !is_wide_unsigned(type) : type != f32 && type != f64) {
    refuse(place, "{} gives {}, not {}; cast its result", name,
           gives_bits ? "u32 or u64" : "f32 or f64", to_string(type));
  }
  constexpr std::array kRoles = {"seed", "counter", "stream"};
  for (std::size_t n = 0; n < kRoles.size(); ++n) {
    if (!is_float(operands[n]->type)) continue;
    refuse(place, "the {} of {} must be an integer, but is {}", kRoles[n], name,
           to_string(operands[n]->type));
  }
}

// Whether `node` is float literals, of which `type` cannot hold one exactly.
bool is_rounded_by(DType type, const NodePtr& node) {
  if (!node->only_literals) return false;
  bool rounded = false;
  for_each_node(std::span(&node, 1), [&](const NodePtr& part) {
    rounded |= part->kind == Kind::literal && is_float(part->type) && std::isfinite(part->real) &&
               ir::round_to(type, part->real) != part->real;
  });
  return rounded;
}

// A literal that is compared with an f16 or a bf16 is rounded to that type, as the other side was.
// So are those in the branches of that side, if it is a `where`.
void round_compared_literals(Nodes& operands, const Place& place) {
  for (const int side : {0, 1}) {
    const DType type = operands[side]->type;
    if ((type != f16 && type != bf16) || !is_rounded_by(type, operands[1 - side])) continue;
    operands[1 - side] = make_cast(type, operands[1 - side], place);
    if (operands[side]->kind == Kind::call) operands[side] = make_cast(type, operands[side], place);
  }
}

void check_bound_indices(std::string_view name, const std::vector<IndexPtr>& indices, bool is_scan,
                         const Place& place) {
  if (is_scan && indices.size() != 1) {
    refuse(place, "{} runs along one index, not {}", name, indices.size());
  }
  if (indices.empty()) refuse(place, "{} needs at least one index", name);
  for (const IndexPtr& index : indices) {
    check_not_step(index, name, place);
    if (std::ranges::count(indices, index) > 1) {
      refuse(place, "{} lists the index {} twice", name, index->name);
    }
  }
}

void check_sorted_indices(std::string_view name, const std::vector<IndexPtr>& indices,
                          const Node& key, const Place& place) {
  if (indices.size() > 2) {
    refuse(place, "{} takes one index, or two as {{rank, index}}, not {}", name, indices.size());
  }
  if (indices.size() == 2 && mentions(key.free_indices, indices[0])) {
    refuse(place, "the keys of {} cannot depend on its rank, {}", name, indices[0]->name);
  }
}

// The types of a custom reduction's state. A weak float meets every float in the tuple, so that a
// count beside an f64 mean is f64 too.
std::vector<DType> state_types(const Nodes& elements, const Nodes& initial, const Place& place) {
  const auto is_f64 = [](const NodePtr& node) { return node->type == f64; };
  const bool wide = std::ranges::any_of(elements, is_f64) || std::ranges::any_of(initial, is_f64);
  std::vector<DType> types;
  for (std::size_t n = 0; n < elements.size(); ++n) {
    const Nodes pair = {elements[n], initial[n]};
    Node common;
    take_common_type(common, pair, false, place);
    check_literals_fit(common, common.type, place);
    if (wide && common.weak && is_float(common.type)) common.type = f64;
    const bool truths = elements[n]->type == boolean && initial[n]->type == boolean;
    types.push_back(truths ? boolean : common.type);
  }
  return types;
}

void check_combined(const NodePtr& value, std::size_t component, DType type, const Place& place) {
  for_each_node(std::span(&value, 1), [&](const NodePtr& node) {
    std::string found;
    if (node->kind == Kind::read) found = "reads " + node->tensor->name;
    if (!node->indices.empty()) found = "uses the index " + node->indices.front()->name;
    if (found.empty()) return;
    refuse(place, "a combiner may use only its parameters, literals and sizes, but this one {}",
           found);
  });
  const auto level = [](DType t) {
    return t == boolean ? 0 : (is_float(t) ? 3 : 1) + static_cast<int>(size_of(t) == 8);
  };
  const Nodes both = {value, share({.type = type})};
  const bool mixes_signs = !is_float(type) && type != boolean && !is_float(value->type) &&
                           common_integer_type(both) != type;
  if (level(value->type) > level(type) || mixes_signs) {
    refuse(place,
           "the combiner gives {0} for component {1}, whose element and initial value are {2}; "
           "cast the element to {0}, or the result to {2}",
           to_string(value->type), component, to_string(type));
  }
  check_literals_fit(*value, type, place);
}

// Whether a custom reduction has floats in its state, and nothing gives them a width. Its combiner
// is typed for f32, and widened as a whole where the result meets an f64.
bool is_weak_custom_reduce(const Node& reduction) {
  const std::span<const NodePtr> operands = reduction.operands;
  const std::size_t given = 2 * reduction.state_types.size();
  bool fixed = std::ranges::any_of(operands.first(given), has_float_width);
  for_each_node(operands.subspan(given), [&](const NodePtr& node) {
    const bool names_type =
        node->kind == Kind::cast ||
        (node->kind == Kind::call && info(node->function).rule == TypeRule::named);
    const bool takes_bits = node->kind == Kind::call && node->function == Function::bitcast;
    fixed |=
        names_type && (is_float(node->type) || (takes_bits && is_float(node->operands[0]->type)));
  });
  return !fixed && std::ranges::any_of(reduction.state_types, is_float);
}

// Calls the user's combiner on fresh parameters.
Nodes combined_values(const std::vector<DType>& types, const Combiner& combine,
                      const Place& place) {
  static std::atomic<std::uint64_t> combiners = 0;
  const std::uint64_t combiner = ++combiners;
  const auto parameter = [&](std::size_t first) {
    Nodes state;
    for (const DType type : types) {
      const auto number = static_cast<std::int64_t>(first + state.size());
      state.push_back(
          share({.kind = Kind::state, .type = type, .integer = number, .combiner = combiner}));
    }
    return state;
  };
  Nodes combined = combine(parameter(0), parameter(types.size()));
  if (combined.size() != types.size()) {
    refuse(place, "the combiner gives {} values for a state of {}", combined.size(), types.size());
  }
  for (std::size_t n = 0; n < types.size(); ++n) {
    if (combined[n]->combiner != combiner) check_outside_combiner(*combined[n], place);
    check_combined(combined[n], n, types[n], place);
  }
  return combined;
}

}  // namespace

bool literals_fit(const Node& node, DType type) {
  return node.lowest >= lowest_integer(type) &&
         node.highest <= static_cast<std::uint64_t>(highest_integer(type));
}

void check_literals_fit(const Node& node, DType type, const Place& place) {
  if (!is_weak_integer(node) || is_float(type) || literals_fit(node, type)) return;
  refuse(place, "the literal {} does not fit in {}; cast it, or what it meets, to a wider type",
         node.lowest < lowest_integer(type) ? std::to_string(node.lowest)
                                            : std::to_string(node.highest),
         to_string(type));
}

void check_outside_combiner(const Node& node, const Place& place) {
  if (node.combiner == 0) return;
  refuse(place, "a combiner's parameter can be used only in the values that this combiner gives");
}

void check_name(std::string_view name, const Place& place) {
  if (is_name(name)) return;
  refuse(place, "'{}' is not a name: use ASCII letters, digits and '_', with no digit first", name);
}

void check_type(DType type, const Place& place) {
  if (static_cast<std::size_t>(type) >= std::size(kAllTypes))
    refuse(place, "{} is not a type's number", static_cast<int>(type));
}

void add_indices(std::vector<IndexPtr>& list, const std::vector<IndexPtr>& more) {
  for (const IndexPtr& index : more) {
    if (!mentions(list, index)) list.push_back(index);
  }
}

NodePtr make_integer(std::int64_t value) {
  const auto literal = [](std::int64_t n) {
    return Node{.integer = n,
                .weak = true,
                .only_literals = true,
                .size_arithmetic = true,
                .lowest = std::min<std::int64_t>(n, 0),
                .highest = static_cast<std::uint64_t>(std::max<std::int64_t>(n, 0))};
  };
  // Shapes are full of these two, so they live for ever.
  static const auto* const kZeroAndOne = new std::array{literal(0), literal(1)};
  return value == 0 || value == 1 ? NodePtr(NodePtr(), &(*kZeroAndOne)[value])
                                  : share(literal(value));
}

NodePtr make_unsigned(std::uint64_t value) {
  const auto bits = static_cast<std::int64_t>(value);
  if (bits >= 0) return make_integer(bits);
  return share({.integer = bits, .weak = true, .only_literals = true, .highest = value});
}

NodePtr make_real(double value) {
  // Text has one spelling for every NaN.
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  return share({.type = f32, .real = value, .weak = true, .only_literals = true});
}

NodePtr make_truth(bool value) {
  return share({.type = boolean, .integer = value ? 1 : 0, .only_literals = true});
}

NodePtr make_size(std::string name, std::optional<std::int64_t> declared, const Place& place) {
  check_name(name, place);
  if (declared && (*declared < 0 || *declared > ir::kMaxExtent)) {
    fail_at(place, *declared < 0 ? ErrorCode::program : ErrorCode::resource,
            "the size {} is {}, but must be from 0 to {}", name, *declared, ir::kMaxExtent);
  }
  return share({.kind = Kind::size,
                .type = i64,
                .name = std::move(name),
                .declared = declared,
                .facts = std::make_shared<FactSet>(),
                .size_arithmetic = true});
}

NodePtr make_index(std::string name, const NodePtr& extent, const Place& place) {
  check_name(name, place);
  check_extent(extent, name, place);
  const IndexPtr index = std::make_shared<const Index>(Index{std::move(name), extent});
  return share({.kind = Kind::index, .type = i64, .indices = {index}, .free_indices = {index}});
}

NodePtr make_read(const TensorPtr& tensor, Nodes position, const Place& place) {
  check_position(*tensor, position, place);
  Node node = node_over(Kind::read, std::move(position), place);
  node.type = tensor->type;
  node.weak = tensor->weak || (tensor->provisional && tensor->type == i32);
  node.only_literals = tensor->provisional;
  node.tensor = tensor;
  return share(std::move(node));
}

NodePtr make_cast(DType type, const NodePtr& operand, const Place& place) {
  check_type(type, place);
  Node node = node_over(Kind::cast, {operand}, place);
  node.type = type;
  return share(std::move(node));
}

NodePtr make_call(Function function, Nodes operands, const Place& place) {
  expect(info(function).rule != TypeRule::named, "a function was called without its type");
  check_arity(function, operands, place);
  // `-inf` and `-2147483648` are literals, as they are in C++.
  if (const Node& x = *operands[0];
      function == Function::negate && x.kind == Kind::literal && x.weak) {
    if (is_float(x.type)) return make_real(-x.real);
    if (x.highest > std::uint64_t{1} << 63)
      refuse(place, "the literal -{} does not fit in i64", x.highest);
    return make_integer(static_cast<std::int64_t>(0 - static_cast<std::uint64_t>(x.integer)));
  }
  // Widening would copy the sign into bits that the type does not have.
  if (const DType type = operands[0]->type;
      function == Function::popcount && (type == i8 || type == i16)) {
    operands[0] = make_cast(type == i8 ? u8 : u16, operands[0], place);
  }
  if (info(function).rule == TypeRule::comparison && operands.size() == 2) {
    round_compared_literals(operands, place);
  }
  Node node = node_over(Kind::call, std::move(operands), place);
  node.function = function;
  type_call(node, place);
  return share(std::move(node));
}

NodePtr make_call(Function function, DType type, Nodes operands, const Place& place) {
  check_type(type, place);
  if (function != Function::bitcast && operands.size() == 2) operands.push_back(make_integer(0));
  check_arity(function, operands, place);
  if (function == Function::bitcast) {
    operands[0] = operand_of_bitcast(type, operands[0], place);
  } else {
    check_random(function, type, operands, place);
  }
  Node node = node_over(Kind::call, std::move(operands), place);
  node.function = function;
  node.type = type;
  return share(std::move(node));
}

NodePtr make_reduction(ir::ReductionKind reduction, std::vector<IndexPtr> indices,
                       const NodePtr& element, const Place& place) {
  using enum ir::ReductionKind;
  check_bound_indices(spelling(reduction), indices, reduction == cumsum, place);
  if (is_sort(reduction)) check_sorted_indices(spelling(reduction), indices, *element, place);
  Node node = node_over(Kind::reduction, {element}, place);
  node.reduction = reduction;
  node.indices = std::move(indices);
  const bool keeps_first = keeps_first_index(reduction);
  node.free_indices = without(node.free_indices,
                              {node.indices.begin() + (keeps_first ? 1 : 0), node.indices.end()});
  if (keeps_first) add_indices(node.free_indices, {node.indices.front()});

  node.type = arithmetic_type(element->type);
  if (reduction == any || reduction == all) node.type = boolean;
  if ((reduction == sum || reduction == prod || reduction == cumsum ||
       reduction == reproducible_sum) &&
      (node.type == i32 || node.type == u32)) {
    node.type = i64;
  }
  if (node.type != boolean) check_literals_fit(*element, node.type, place);
  node.operand_type = node.type;
  if (gives_position(reduction)) node.type = i64;
  node.weak = element->weak && is_float(node.type);
  return share(std::move(node));
}

Nodes make_custom_reduce(ir::ScanKind kind, std::vector<IndexPtr> indices, const Nodes& elements,
                         const Nodes& initial, const Combiner& combine, const Place& place) {
  const bool is_scan = kind != ir::ScanKind::none;
  check_bound_indices(spelling(kind), indices, is_scan, place);
  if (elements.empty() || elements.size() != initial.size()) {
    refuse(place,
           "{} needs as many initial values as elements, and at least one, but has {} and {}",
           spelling(kind), initial.size(), elements.size());
  }
  std::vector<IndexPtr> free = is_scan ? indices : std::vector<IndexPtr>{};
  for (std::size_t n = 0; n < elements.size(); ++n) {
    check_outside_combiner(*elements[n], place);
    check_outside_combiner(*initial[n], place);
    if (is_scan && mentions(initial[n]->free_indices, indices.front())) {
      refuse(place, "the initial value of a scan along {0} cannot depend on {0}",
             indices.front()->name);
    }
    add_indices(free, without(elements[n]->free_indices, indices));
    add_indices(free, initial[n]->free_indices);
  }

  const std::vector<DType> types = state_types(elements, initial, place);
  const Nodes combined = combined_values(types, combine, place);
  Nodes operands = elements;
  operands.insert(operands.end(), initial.begin(), initial.end());
  operands.insert(operands.end(), combined.begin(), combined.end());
  Node node = node_over(Kind::custom_reduce, std::move(operands), place);
  node.scan = kind;
  node.indices = std::move(indices);
  node.state_types = types;
  node.free_indices = std::move(free);
  node.combiner = 0;
  node.weak = is_weak_custom_reduce(node);
  if (node.weak) node.type = f32;

  const NodePtr reduction = share(std::move(node));
  Nodes components;
  for (const DType type : types) {
    Node component = node_over(Kind::component, {reduction}, place);
    component.type = type;
    component.weak = reduction->weak && is_float(type);
    component.integer = std::ssize(components);
    components.push_back(share(std::move(component)));
  }
  return components;
}

}  // namespace kiln::ast
