#include "dsl/parser/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "support/types.h"

namespace kiln::parser {

using ast::Handles;

std::vector<std::optional<Value>> match(std::string_view callee,
                                        std::span<const std::string_view> parameters,
                                        std::size_t required, std::vector<Argument> arguments,
                                        const Place& place) {
  const auto signature = [&] { return fmt::format("{}({})", callee, fmt::join(parameters, ", ")); };
  std::vector<std::optional<Value>> values(parameters.size());
  bool by_position = true;
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    auto& [keyword, value] = arguments[n];
    if (keyword.empty() && !by_position)
      ast::refuse(value.place, "an argument after a named one must have its name too");
    by_position = keyword.empty();
    const std::size_t slot =
        by_position ? n : std::ranges::find(parameters, keyword) - parameters.begin();
    if (slot >= values.size() && by_position)
      ast::refuse(value.place, "{} is given {} arguments", signature(), arguments.size());
    if (slot >= values.size())
      ast::refuse(value.place, "{} has no parameter {}", signature(), keyword);
    if (values[slot]) ast::refuse(value.place, "{} is given {} twice", signature(), keyword);
    values[slot] = std::move(value);
  }
  for (std::size_t n = 0; n < required; ++n) {
    if (!values[n]) ast::refuse(place, "{} is given no {}", signature(), parameters[n]);
  }
  return values;
}

std::optional<std::int64_t> integer_in(const Value& value) {
  const auto* scalar = value.as<ast::NodePtr>();
  if (scalar == nullptr || !(*scalar)->size_arithmetic) return std::nullopt;
  return ir::as_integer(ast::Elaborator(value.place).lower(*scalar, i64));
}

Arguments::Arguments(std::string_view operation, std::string_view signature,
                     std::vector<Argument> given, const Place& place)
    : operation_(operation) {
  bool is_required = true;
  for (std::size_t start = 0; start < signature.size();) {
    const std::size_t end = std::min(signature.find(' ', start), signature.size());
    const std::string_view word = signature.substr(start, end - start);
    is_required = is_required && word != "|";
    if (word != "|") parameters_.push_back(word);
    if (is_required) ++required_;
    start = end + 1;
  }
  values_ = match(operation, parameters_, required_, std::move(given), place);
}

void Arguments::refuse(const Value& value, std::size_t n, std::string_view wanted) const {
  ast::refuse(value.place, "{}: expected {} for {}, found {}", operation_, wanted, parameters_[n],
              describe(value));
}

const Values& Arguments::items(const Value& value, std::size_t n, std::size_t fewest,
                               std::size_t most, std::string_view wanted) const {
  const List* list = value.as<List>();
  if (list == nullptr || list->items->size() < fewest || list->items->size() > most)
    refuse(value, n, wanted);
  return *list->items;
}

std::uint8_t Arguments::choose(const Value& value, std::size_t n,
                               std::initializer_list<std::string_view> words) const {
  const auto* text = value.as<std::string_view>();
  const auto* found = text != nullptr ? std::ranges::find(words, *text) : words.end();
  if (found == words.end()) refuse(value, n, fmt::format("\"{}\"", fmt::join(words, "\" or \"")));
  return static_cast<std::uint8_t>(found - words.begin());
}

Tensor Arguments::convert(const Value& value, std::size_t n, As<Tensor> /*kind*/) const {
  if (value.as<ast::TensorPtr>() == nullptr) refuse(value, n, "a tensor");
  return Handles::wrap(tensor_of(value));
}

Expr Arguments::convert(const Value& value, std::size_t n, As<Expr> /*kind*/) const {
  if (value.as<ast::NodePtr>() == nullptr) refuse(value, n, "a scalar");
  return Handles::wrap(scalar_of(value));
}

TensorOperand Arguments::convert(const Value& value, std::size_t n,
                                 As<TensorOperand> /*kind*/) const {
  if (value.as<ast::TensorPtr>() != nullptr) return Handles::wrap(tensor_of(value));
  if (value.as<ast::NodePtr>() == nullptr) refuse(value, n, "a tensor or a scalar");
  return Handles::wrap(scalar_of(value));
}

bool Arguments::convert(const Value& value, std::size_t n, As<bool> /*kind*/) const {
  const auto* scalar = value.as<ast::NodePtr>();
  if (scalar == nullptr || (*scalar)->kind != ast::Kind::literal || (*scalar)->type != boolean)
    refuse(value, n, "true or false");
  return (*scalar)->integer != 0;
}

int Arguments::convert(const Value& value, std::size_t n, As<int> /*kind*/) const {
  const std::int64_t number = convert(value, n, As<std::int64_t>());
  if (!std::in_range<int>(number)) refuse(value, n, "an integer of 32 bits");
  return static_cast<int>(number);
}

std::int64_t Arguments::convert(const Value& value, std::size_t n,
                                As<std::int64_t> /*kind*/) const {
  const std::optional<std::int64_t> number = integer_in(value);
  if (!number) refuse(value, n, "an integer made of literals");
  return *number;
}

double Arguments::convert(const Value& value, std::size_t n, As<double> /*kind*/) const {
  if (const std::optional<std::int64_t> whole = integer_in(value))
    return static_cast<double>(*whole);
  const auto* scalar = value.as<ast::NodePtr>();
  if (scalar == nullptr || (*scalar)->kind != ast::Kind::literal || !is_float((*scalar)->type))
    refuse(value, n, "a literal number");
  return (*scalar)->real;
}

DType Arguments::convert(const Value& value, std::size_t n, As<DType> /*kind*/) const {
  if (value.as<DType>() == nullptr) refuse(value, n, "a type");
  return *value.as<DType>();
}

std::string_view Arguments::convert(const Value& value, std::size_t n,
                                    As<std::string_view> /*kind*/) const {
  if (value.as<std::string_view>() == nullptr) refuse(value, n, "a string in quotes");
  return *value.as<std::string_view>();
}

AxisList Arguments::convert(const Value& value, std::size_t n, As<AxisList> /*kind*/) const {
  return {convert(value, n, As<std::vector<int>>())};
}

HeightWidth Arguments::convert(const Value& value, std::size_t n, As<HeightWidth> /*kind*/) const {
  const auto number = [&](const Value& part) { return convert(part, n, As<std::int64_t>()); };
  if (value.as<List>() == nullptr) return number(value);
  const Values& pair = items(value, n, 2, 2, "an integer or {height, width}");
  return {number(pair[0]), number(pair[1])};
}

PadWidth Arguments::convert(const Value& value, std::size_t n, As<PadWidth> /*kind*/) const {
  const Values& pair = items(value, n, 2, 2, "one {before, after} for each axis");
  return {convert(pair[0], n, As<Expr>()), convert(pair[1], n, As<Expr>())};
}

PadMode Arguments::convert(const Value& value, std::size_t n, As<PadMode> /*kind*/) const {
  return static_cast<PadMode>(choose(value, n, {"constant", "edge", "reflect", "wrap"}));
}

SearchSide Arguments::convert(const Value& value, std::size_t n, As<SearchSide> /*kind*/) const {
  return static_cast<SearchSide>(choose(value, n, {"left", "right"}));
}

Slice Arguments::convert(const Value& value, std::size_t n, As<Slice> /*kind*/) const {
  const Values& parts = items(value, n, 0, 3, "one {start, stop, step} for each axis");
  Slice slice;
  if (!parts.empty()) slice.start = convert(parts[0], n, As<Expr>());
  if (parts.size() > 1) slice.stop = convert(parts[1], n, As<Expr>());
  if (parts.size() > 2) slice.step = convert(parts[2], n, As<std::int64_t>());
  return slice;
}

}  // namespace kiln::parser
