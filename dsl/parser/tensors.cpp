// Expressions that give whole tensors: arithmetic with broadcasting, the library's operations,
// scatters and subscripts.

#include <algorithm>
#include <array>

#include "dsl/parser/operations.h"
#include "dsl/parser/parser.h"
#include "dsl/syntax/library_call.h"
#include "dsl/syntax/printer.h"

namespace kiln::parser {
namespace {

using namespace ast;

// To make a tensor in a function takes about as long as to read this many tokens.
constexpr std::size_t kTokensOfTensor = 10;

// As <kiln/elementwise.h> names their results, in the order of Function.
constexpr auto kOperators = std::to_array<std::string_view>(
    {"negative",   "invert",        "logical_not", "multiply",    "divide",      "remainder",
     "add",        "subtract",      "left_shift",  "right_shift", "less",        "less_equal",
     "greater",    "greater_equal", "equal",       "not_equal",   "bitwise_and", "bitwise_xor",
     "bitwise_or", "logical_and",   "logical_or"});
static_assert(kOperators.size() == static_cast<std::size_t>(Function::logical_or) + 1);

bool is_tensor(const Value& value) { return value.as<TensorPtr>() != nullptr; }

// A step is the same for all elements, and any other index is not.
bool moves_with_an_index(const Value& value) {
  const auto* scalar = value.as<NodePtr>();
  return scalar != nullptr && !std::ranges::all_of((*scalar)->free_indices, loop_counted_by);
}

}  // namespace

Value Parser::pointwise(std::string_view name, const Values& operands, const Place& place,
                        const std::function<NodePtr(Nodes)>& build) {
  const auto tensor = std::ranges::find_if(operands, is_tensor);
  // Beside an element, a tensor is a read that lacks its position.
  if (tensor == operands.end() || std::ranges::any_of(operands, moves_with_an_index)) {
    Nodes nodes;
    for (const Value& operand : operands) nodes.push_back(scalar_of(operand));
    return {build(std::move(nodes)), place};
  }
  if (!calls_.empty()) spend(kTokensOfTensor, place);
  std::vector<TensorOperand> all;
  for (const Value& operand : operands) {
    all.push_back(is_tensor(operand) ? TensorOperand(Handles::wrap(tensor_of(operand)))
                                     : TensorOperand(Handles::wrap(scalar_of(operand))));
  }
  const LibraryCall call(name, place);
  const kiln::Tensor result = call.result(
      elementwise(name, all, [&](const Tuple& e) { return Handles::wrap(build(Handles::of(e))); }));
  return {Handles::of(result), tensor->place, tensor->origin, tensor->is_result};
}

Value Parser::apply(Function function, const Values& operands, const Place& place) {
  const auto number = static_cast<std::size_t>(function);
  return pointwise(number < kOperators.size() ? kOperators[number] : info(function).spelling,
                   operands, place,
                   [&](Nodes nodes) { return make_call(function, std::move(nodes), place); });
}

Value Parser::call_operation(const Token& name, const Operation& operation) {
  const Arguments given(operation.name, operation.signature, arguments(), name.place);
  if (!calls_.empty()) spend(kTokensOfTensor, name.place);
  const LibraryCall call(operation.name, name.place);
  Values results;
  for (const kiln::Tensor& tensor : operation.call(given).tensors)
    results.push_back({Handles::of(call.result(tensor)), name.place, operation.name, true});
  return results.size() == 1 ? results.front() : make_list(results, name.place);
}

Value Parser::scatter(const Token& name, ir::ScatterKind kind, const std::vector<Target>& targets) {
  const Token* own = targets.empty() ? nullptr : targets.front().name;
  const Place& place = own != nullptr ? own->place : name.place;
  const TensorPtr tensor = make_tensor(own != nullptr ? name_for(*own) : "Scatter", place);
  lexer_.expect("(");
  const Value base = expression();
  if (!is_tensor(base) && !base.origin.empty())
    refuse(base.place, "{} is not a tensor", base.origin);
  lexer_.expect(",");
  Nodes position = scalars("{", "}");
  lexer_.expect(",");
  const NodePtr value = scalar();
  lexer_.expect(")");
  define_scatter(*tensor, kind, tensor_of(base), std::move(position), value, place);
  // Only a function can have two indices of one name, and it hardly means all their pairs.
  for (const IndexPtr& index : calls_.empty() ? std::vector<IndexPtr>() : tensor->indices) {
    if (std::ranges::count(tensor->indices, index->name, &ast::Index::name) == 1) continue;
    refuse(place,
           "the function scatters over {0}, and an argument depends on the caller's {0}; pass the "
           "index as an argument too",
           index->name);
  }
  return {tensor, name.place, name.text, true};
}

// As in NumPy: `X[1:-1, t]`. With a position for every axis, it is a read.
Value Parser::subscript(const Value& tensor) {
  const auto bound = [&]() -> std::optional<Expr> {
    if (lexer_.at(":") || lexer_.at("::") || lexer_.at(",") || lexer_.at("]")) return std::nullopt;
    return Handles::wrap(scalar());
  };
  const Place& place = lexer_.expect("[").place;
  std::vector<Slice> slices;
  // Null for an axis that stays.
  Nodes positions;
  bool is_sliced = false;
  while (slices.empty() || lexer_.accept(",")) {
    Slice slice{.start = bound()};
    const bool has_stop = lexer_.accept(":");
    if (has_stop) slice.stop = bound();
    const bool has_step = lexer_.accept(has_stop ? ":" : "::");
    if (has_step && !lexer_.at(",") && !lexer_.at("]")) {
      const Value step = expression();
      if (!integer_in(step)) refuse(step.place, "the step of a slice must be made of literals");
      slice.step = *integer_in(step);
    }
    const bool is_range = has_stop || has_step;
    if (!is_range && !slice.start) lexer_.fail_expecting("a position, or a slice such as 1:-1");
    positions.push_back(is_range ? nullptr : Handles::of(*slice.start));
    slices.push_back(is_range ? slice : Slice());
    is_sliced = is_sliced || (is_range && (slice.start || slice.stop || slice.step != 1));
  }
  lexer_.expect("]");
  TensorPtr part = tensor_of(tensor);
  if (positions.size() > part->shape.size()) {
    refuse(place, "the subscript has {} axes, but {} is {}", positions.size(), part->name,
           ast::describe(*part));
  }
  if (!calls_.empty()) spend(kTokensOfTensor, place);
  if (is_sliced) {
    const LibraryCall call("slice", place);
    part = Handles::of(call.result(slice(Handles::wrap(part), slices)));
  }

  positions.resize(part->shape.size());
  Nodes kept;
  for (std::size_t n = 0; n < positions.size(); ++n) {
    NodePtr& position = positions[n];
    if (!position) {
      position =
          kept.emplace_back(make_index(fmt::format("i{}", kept.size()), part->shape[n], place));
    } else if (integer_in({position, place}).value_or(0) < 0) {
      position = make_call(Function::add, {part->shape[n], position}, place);
    }
  }
  if (kept.empty()) return {make_read(part, positions, place), tensor.place};
  if (kept.size() < positions.size())
    part = make_map("Slice", kept, make_read(part, positions, place), place);
  return {part, tensor.place, tensor.origin, tensor.is_result};
}

// `shape(X)` or `dtype(X)`, which also takes a scalar.
Value Parser::property(const Token& name) {
  lexer_.expect("(");
  const Value operand = expression();
  lexer_.expect(")");
  if (name.text == "shape") return make_list(tensor_of(operand)->shape, name.place);
  return {is_tensor(operand) ? tensor_of(operand)->type : scalar_of(operand)->type, name.place};
}

}  // namespace kiln::parser
