// Operators, calls, reads and reductions.

#include <limits>

#include "dsl/parser/operations.h"
#include "dsl/parser/parser.h"
#include "dsl/syntax/marked_combiners.h"
#include "support/types.h"

namespace kiln::parser {
namespace {

using namespace ast;

// Brackets, signs, tighter operators and calls within one another. The parser recurses for each.
constexpr int kMaxNesting = 200;

NodePtr named_value(std::string_view name) {
  if (name == "inf") return make_real(inf);
  if (name == "nan") return make_real(std::numeric_limits<double>::quiet_NaN());
  if (name == "pi") return make_real(pi);
  return name == "true" || name == "false" ? make_truth(name == "true") : nullptr;
}

}  // namespace

Value Parser::expression(int weakest) {
  if (nesting_++ > kMaxNesting) {
    fail_at(lexer_.peek().place, ErrorCode::resource,
            "this expression is nested more than {} deep; name a part of it with let", kMaxNesting);
  }
  Value left = unary();
  while (true) {
    const std::optional<Function> function = find_operator(lexer_.peek().text, 2);
    if (!function || info(*function).precedence < weakest) break;
    const Token& token = lexer_.next();
    left = apply(*function, {left, expression(info(*function).precedence + 1)}, token.place);
  }
  --nesting_;
  return left;
}

Value Parser::unary() {
  const Token& first = lexer_.peek();
  if (lexer_.peek(1).kind == Token::Kind::integer && lexer_.accept("-"))
    return {make_integer(lexer_.expect_integer("an integer", true)), first.place};
  if (lexer_.accept("+")) return expression(kUnaryPrecedence);
  const std::optional<Function> function = find_operator(first.text, 1);
  if (!function) return postfix(primary());
  lexer_.next();
  return apply(*function, {expression(kUnaryPrecedence)}, first.place);
}

Value Parser::primary() {
  const Token& first = lexer_.peek();
  if (first.kind == Token::Kind::integer)
    return {make_unsigned(lexer_.expect_unsigned("an integer")), first.place};
  if (first.kind == Token::Kind::real)
    return {make_real(lexer_.expect_real("a float")), first.place};
  if (first.kind == Token::Kind::string)
    return {lexer_.next().text.substr(1, first.text.size() - 2), first.place};
  if (first.text == "{") return make_list(list("{", "}"), first.place);
  if (lexer_.accept("(")) {
    Value inner = expression();
    lexer_.expect(")");
    return inner;
  }
  if (!builtin_ahead().empty()) return builtin();
  if (first.text == "[") lexer_.fail_expecting("an expression (a list is in braces, as {0, 1} is)");
  const Token& name = lexer_.expect_name("an expression");
  Value value = look_up(name);
  if (value.as<NodePtr>() != nullptr && lexer_.at("(")) {
    refuse(name.place, "{}, declared on line {}, is not a tensor or a function", name.text,
           names_.find(name.text)->line);
  }
  return value;
}

Value Parser::postfix(Value value) {
  while (true) {
    const Place place = value.place;
    const auto* tensor = value.as<TensorPtr>();
    const auto* function = value.as<const UserFunction*>();
    if (tensor != nullptr && lexer_.at("(")) {
      value = {make_read(*tensor, scalars("(", ")"), place), place};
    } else if (tensor != nullptr && lexer_.at("[")) {
      value = subscript(value);
    } else if (function != nullptr && lexer_.at("(")) {
      value = call_function(**function, place);
    } else if (value.as<List>() != nullptr && lexer_.accept("[")) {
      value = component(value);
    } else {
      return value;
    }
  }
}

Value Parser::component(const Value& tuple) {
  const Values& items = *tuple.as<List>()->items;
  const Value which = expression();
  const std::optional<std::int64_t> number = integer_in(which);
  if (!number) {
    fail_at(which.place, ErrorCode::syntax, "expected a component's number, found {}",
            describe(which));
  }
  if (*number >= std::ssize(items) || *number < -std::ssize(items)) {
    refuse(which.place, "there is no component {} in a tuple of {}; they count from 0", *number,
           items.size());
  }
  lexer_.expect("]");
  return {items[*number < 0 ? *number + std::ssize(items) : *number].is, tuple.place};
}

Value Parser::builtin() {
  // A scatter or a loop that is all of a definition has its names from the start, for errors.
  const std::vector<Target> targets =
      &lexer_.peek() == context_.start ? context_.targets : std::vector<Target>();
  const Token& name = take_builtin();
  if (const NodePtr value = named_value(name.text)) return {value, name.place};
  if (const std::optional<DType> named = parse_dtype(name.text); named && !lexer_.at("("))
    return {*named, name.place};

  // Some names have both a scalar form and one for whole tensors.
  const Operation* operation = find_operation(name.text);
  if (const std::optional<Function> function = find_function(name.text);
      function && (operation == nullptr || is_type_ahead(1))) {
    return call_builtin(name, *function);
  }
  if (const std::optional<ir::ReductionKind> reduction = find_reduction(name.text);
      reduction && (operation == nullptr || are_indices_ahead())) {
    lexer_.expect("(");
    std::vector<IndexPtr> indices = bound_indices();
    lexer_.expect(",");
    const NodePtr element = scalar();
    lexer_.expect(")");
    return {make_reduction(*reduction, std::move(indices), element, name.place), name.place};
  }
  if (operation != nullptr) return call_operation(name, *operation);
  if (const std::optional<ir::ScanKind> kind = find_custom_reduce(name.text))
    return custom_reduce(name, *kind);
  if (const std::optional<ir::ScatterKind> kind = find_scatter(name.text))
    return scatter(name, *kind, targets);
  if (name.text == "iterate") return iterate(name, targets);
  if ((name.text == "shape" || name.text == "dtype") && lexer_.at("(")) return property(name);
  if (name.text != "cast") refuse_unknown(name);
  lexer_.expect("(");
  const DType target = type();
  lexer_.expect(",");
  const Value operand = expression();
  lexer_.expect(")");
  return pointwise("cast", {operand}, name.place,
                   [&](const Nodes& x) { return make_cast(target, x[0], name.place); });
}

Value Parser::call_builtin(const Token& name, Function function) {
  if (info(function).rule != TypeRule::named) return apply(function, list("(", ")"), name.place);
  lexer_.expect("(");
  const DType named = type();
  return pointwise(name.text, list(",", ")"), name.place,
                   [&](Nodes x) { return make_call(function, named, std::move(x), name.place); });
}

// After the name of a reduction, as in `sum(k, ...)` and unlike `sum(X, 0)`.
bool Parser::are_indices_ahead() const {
  if (!lexer_.at("(") || lexer_.peek(1).text == "{") return true;
  if (lexer_.peek(1).kind != Token::Kind::name || lexer_.peek(2).text != ",") return false;
  const Symbol* symbol = names_.find(lexer_.peek(1).text);
  return symbol == nullptr || symbol->value.as<TensorPtr>() == nullptr;
}

std::vector<IndexPtr> Parser::bound_indices() {
  std::vector<IndexPtr> indices;
  const bool several = lexer_.accept("{");
  for (bool is_first = true; is_first || (several && lexer_.accept(",")); is_first = false) {
    const Token& name = lexer_.expect_name("an index");
    const Value value = look_up(name);
    for (const Value& item :
         value.as<List>() != nullptr ? *value.as<List>()->items : Values{value}) {
      const auto* node = item.as<NodePtr>();
      if (node == nullptr || (*node)->kind != Kind::index)
        refuse(name.place, "{} is not an index, so nothing can run over it", name.text);
      indices.push_back((*node)->indices.front());
    }
  }
  if (several) lexer_.expect("}");
  return indices;
}

Value Parser::custom_reduce(const Token& name, ir::ScanKind kind) {
  lexer_.expect("(");
  std::vector<IndexPtr> indices = bound_indices();
  lexer_.expect(",");
  const Nodes elements = scalars("{", "}");
  lexer_.expect(",");
  const Nodes initial = scalars("{", "}");
  lexer_.expect(",");
  const Place mark = lexer_.peek().place;
  const bool is_marked = lexer_.accept("associative");
  const auto combine = [this](const Nodes& p, const Nodes& q) { return combiner(p, q); };
  const Nodes components =
      make_custom_reduce(kind, std::move(indices), elements, initial, combine, name.place);
  lexer_.expect(")");
  return make_list(is_marked ? mark_associative(components, mark) : components, name.place);
}

Nodes Parser::combiner(const Nodes& earlier, const Nodes& later) {
  const Names::Scope scope(names_, Names::Owner::combiner);
  const auto parameter = [&](const Nodes& state) {
    const Token& name = new_name("a parameter's name");
    names_.declare(name, make_list(state, name.place));
  };
  if (!lexer_.accept("(")) lexer_.fail_expecting("a combiner, such as (p, q) -> {p[0] + q[0]}");
  parameter(earlier);
  lexer_.expect(",");
  parameter(later);
  lexer_.expect(")");
  lexer_.expect("->");
  if (lexer_.accept("let")) {
    binding();
    while (lexer_.accept(",")) binding();
    lexer_.expect("in");
  }
  return scalars("{", "}");
}

Values Parser::list(std::string_view open, std::string_view close) {
  lexer_.expect(open);
  Values items;
  while (!lexer_.accept(close)) {
    if (!items.empty() && !lexer_.accept(","))
      lexer_.fail_expecting(fmt::format("',' or '{}'", close));
    items.push_back(expression());
  }
  return items;
}

Nodes Parser::scalars(std::string_view open, std::string_view close) {
  Nodes nodes;
  for (const Value& item : list(open, close)) nodes.push_back(scalar_of(item));
  return nodes;
}

std::vector<Argument> Parser::arguments() {
  lexer_.expect("(");
  std::vector<Argument> items;
  while (!lexer_.accept(")")) {
    if (!items.empty() && !lexer_.accept(",")) lexer_.fail_expecting("',' or ')'");
    std::string_view keyword;
    if (lexer_.at(Token::Kind::name) && lexer_.peek(1).text == "=") {
      keyword = lexer_.next().text;
      lexer_.next();
    }
    items.push_back({keyword, expression()});
  }
  return items;
}

bool Parser::is_type_ahead(std::size_t ahead) const {
  const std::string_view word = lexer_.peek(ahead).text;
  const Symbol* symbol = names_.find(word);
  if (symbol == nullptr ? word == "dtype" : symbol->value.as<DType>() != nullptr) return true;
  return parse_dtype(word).has_value();
}

// Where only a type can stand, no name of a size or an index hides it.
DType Parser::type() {
  if (!is_type_ahead(0))
    lexer_.fail_expecting("a type (f64 f32 f16 bf16 i64 u64 i32 u32 i16 u16 i8 u8 bool)");
  const Token& name = lexer_.next();
  const Symbol* symbol = names_.find(name.text);
  if (symbol != nullptr && symbol->value.as<DType>() != nullptr) return *symbol->value.as<DType>();
  if (const std::optional<DType> named = parse_dtype(name.text)) return *named;
  return std::get<DType>(property(name).is);
}

}  // namespace kiln::parser
