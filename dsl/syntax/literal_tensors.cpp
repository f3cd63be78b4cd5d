#include "dsl/syntax/literal_tensors.h"

#include <cmath>
#include <optional>

#include "dsl/syntax/build.h"
#include "dsl/syntax/printer.h"
#include "ir/address_numbers.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

// The expressions that its elements come from, if all are literals.
std::optional<Nodes> literals_in(const Tensor& whole) {
  Nodes values;
  for (const Tensor* tensor = &whole; !tensor->provisional;) {
    if (!tensor->value) return std::nullopt;
    const bool moves = !tensor->base && tensor->value->kind == Kind::read;
    if (!moves && !is_literals(*tensor->value)) return std::nullopt;
    if (!moves) values.push_back(tensor->value);
    if (!moves && !tensor->base) break;
    tensor = (moves ? tensor->value->tensor : tensor->base).get();
  }
  return values;
}

// `value` is a literal, or a `where` that chooses among literals.
void check_whole(const NodePtr& value, const Tensor& tensor, DType type, const Place& place) {
  AddressNumbers seen;
  for (Nodes pending = {value}; !pending.empty();) {
    const NodePtr node = std::move(pending.back());
    pending.pop_back();
    if (!seen.add(node.get())) continue;
    if (node->kind == Kind::call)
      pending.insert(pending.end(), node->operands.begin() + 1, node->operands.end());
    if (node->kind != Kind::literal || !is_float(node->type)) continue;
    const long double x = node->real;
    if (x == std::trunc(x) && x >= lowest_integer(type) &&
        x <= number_of(type, highest_integer(type)))
      continue;
    refuse(place, "{} must be {} here, which cannot hold its literal {}", tensor.name,
           to_string(type), describe(node));
  }
}

}  // namespace

bool is_literals(const Node& node) {
  return node.only_literals || (node.weak && !is_float(node.type));
}

bool is_literals(const Tensor& tensor) { return literals_in(tensor).has_value(); }

TensorPtr converted(const TensorPtr& tensor, DType type, bool weak, const Place& place) {
  for (const NodePtr& value : literals_in(*tensor).value_or(Nodes())) {
    check_literals_fit(*value, type, place);
    if (!is_float(type) && is_float(value->type)) check_whole(value, *tensor, type, place);
  }
  const Nodes position = indices_for(tensor->shape, place);
  const NodePtr element = make_read(tensor, position, place);
  return make_map(fmt::format("{}_{}", tensor->name, weak ? "float" : to_string(type)), position,
                  weak ? make_call(Function::mul, {make_real(1), element}, place)
                       : make_cast(type, element, place),
                  place);
}

}  // namespace kiln::ast
