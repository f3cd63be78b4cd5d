// Declarations and definitions.

#include <algorithm>

#include "dsl/parser/parser.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/printer.h"
#include "dsl/syntax/values.h"
#include "support/types.h"

namespace kiln::parser {

using namespace ast;

void Parser::statement() {
  const auto repeat = [&](auto item) {
    std::invoke(item, this);
    while (lexer_.accept(",")) std::invoke(item, this);
  };
  const Token& first = lexer_.peek();
  const auto accept_outermost = [&](std::string_view word) {
    if (!accept_keyword(word)) return false;
    if (!names_.is_outermost())
      refuse(first.place, "'{}' cannot be in the body of a loop or a function", word);
    return true;
  };
  if (accept_outermost("size")) return repeat(&Parser::size);
  if (accept_outermost("input")) return repeat(&Parser::input);
  if (accept_outermost("output")) return repeat(&Parser::output);
  if (accept_outermost("function")) return function();
  if (accept_keyword("constant")) return repeat(&Parser::constant);
  if (accept_leading("require")) return repeat(&Parser::fact);
  if (accept_keyword("index")) return repeat(&Parser::index);
  if (accept_keyword("let")) return repeat(&Parser::binding);
  if (accept_keyword("next")) return repeat(&Parser::next);
  if (accept_leading("until")) return until(first.place);
  if (accept_leading("return"))
    refuse(first.place, "return can be only the last statement of a function's own body");
  definition();
}

bool Parser::ends_block() {
  if (lexer_.at(Token::Kind::newline)) lexer_.next();
  return lexer_.accept("}");
}

void Parser::fact() {
  const Place place = lexer_.peek().place;
  const NodePtr condition = scalar();
  if (lexer_.at("=")) lexer_.fail_expecting("a comparison, such as '=='");
  add_fact(condition, place);
}

void Parser::constant() {
  const Token& name = new_name("a constant's name");
  lexer_.expect(":");
  const DType element = type();
  // As an input first, for the checks of its shape.
  const TensorPtr like = make_tensor(std::string(name.text), name.place);
  define_input(*like, element, scalars("[", "]"), name.place);
  std::vector<std::int64_t> shape;
  for (const NodePtr& extent : like->shape) {
    shape.push_back(integer_in({extent, name.place}).value_or(-1));
    if (shape.back() >= 0) continue;
    refuse(name.place, "the extents of the constant {} must be numbers from 0 up, not {}",
           name.text, ast::describe(extent));
  }

  std::shared_ptr<const Array> values;
  if (lexer_.accept("=")) {
    values = std::make_shared<const Array>(parse_values(lexer_, name.text, element, shape));
  } else if (const auto given = given_.find(name.text); given != given_.end() && given->second) {
    values = given->second;
  } else {
    refuse(name.place,
           "the constant {} has no values: write them after '=', give them to parse(), or make it "
           "an 'input const'",
           name.text);
  }
  if (values->type() != element || values->shape() != shape) {
    refuse(name.place, "the constant {} is {}, but the values given for it are {}{}", name.text,
           ast::describe(*like), to_string(values->type()), to_string(values->shape()));
  }
  const TensorPtr tensor = make_tensor(name_for(name), name.place);
  define_constant(*tensor, std::move(values), name.place);
  names_.declare(name, {tensor, name.place});
}

void Parser::size() {
  const Token& name = new_name("a size's name");
  std::optional<std::int64_t> declared;
  if (lexer_.accept("=")) {
    const bool negated = lexer_.accept("-");
    declared = lexer_.expect_integer("an integer", negated);
  }
  names_.declare(name, {make_size(std::string(name.text), declared, name.place), name.place});
}

void Parser::input() {
  const bool constant = accept_keyword("const");
  const Token& name = new_name("an input's name");
  lexer_.expect(":");
  const DType element = type();
  const TensorPtr tensor = make_tensor(std::string(name.text), name.place);
  tensor->constant = constant;
  define_input(*tensor, element, scalars("[", "]"), name.place);
  inputs_.push_back(tensor);
  names_.declare(name, {tensor, name.place});
}

void Parser::index() {
  const Token& name = new_name("an index's name");
  lexer_.expect("<");
  names_.declare(name, {make_index(std::string(name.text), scalar(), name.place), name.place});
}

void Parser::output() {
  const Place place = lexer_.peek().place;
  TensorPtr result = named_tensor();
  outputs_.push_back({std::move(result), lexer_.accept("in") ? named_tensor() : nullptr, place});
}

TensorPtr Parser::named_tensor() {
  const Token& name = lexer_.expect_name("a tensor's name");
  const Value value = look_up(name);
  if (value.as<TensorPtr>() == nullptr) refuse(name.place, "{} is not a tensor", name.text);
  return tensor_of(value);
}

void Parser::binding() {
  const Token& name = new_name("a name");
  lexer_.expect("=");
  names_.declare(name, expression());
}

std::string Parser::name_for(const Token& name) const {
  if (context_.function == nullptr) return std::string(name.text);
  return fmt::format("{}_{}", context_.function->name, name.text);
}

Parser::Target Parser::target() {
  const bool internal = accept_keyword("internal");
  const bool recompute = accept_keyword("recompute");
  const std::string_view after = lexer_.peek(1).text;
  if (lexer_.at(Token::Kind::name) && after != "(" && after != "=" && after != ",") {
    lexer_.fail_expecting(
        "size, input, index, let or output and a name, a constant, a fact, a function or a "
        "definition");
  }
  return {&new_name("a statement"), internal, recompute};
}

void Parser::definition() {
  std::vector<Target> targets = {target()};
  while (lexer_.accept(",")) targets.push_back(target());
  std::vector<Target> outer = std::exchange(context_.targets, targets);
  if (targets.size() == 1 && lexer_.at("(")) {
    const Token& name = *targets.front().name;
    const TensorPtr tensor = make_tensor(name_for(name), name.place);
    tensor->internal = targets.front().internal;
    tensor->recompute = targets.front().recompute;
    const Nodes position = scalars("(", ")");
    lexer_.expect("=");
    define_map(*tensor, position, scalar(), name.place);
    names_.declare(name, {tensor, name.place});
  } else {
    define_whole(targets);
  }
  context_.targets = std::move(outer);
}

// A tensor that the right side has made takes the name. Any other is copied.
void Parser::define_whole(const std::vector<Target>& targets) {
  const Token& first = *targets.front().name;
  lexer_.expect("=");
  context_.start = &lexer_.peek();
  const std::uint64_t older = new_identity();
  const Value value = expression();
  context_.start = nullptr;
  if (value.as<NodePtr>() != nullptr) {
    fail_at(value.place, ErrorCode::syntax,
            "expected a whole tensor (any other definition lists its indices: {0}(i, j) = or {0}() "
            "=), found {1}",
            first.text, describe(value));
  }
  const Values results = value.as<List>() != nullptr ? *value.as<List>()->items : Values{value};
  if (results.size() != targets.size()) {
    refuse(first.place, "the right side gives {} {}, and the left must name as many, not {}",
           results.size(), results.size() == 1 ? "tensor" : "tensors", targets.size());
  }
  std::vector<TensorPtr> named;
  for (const auto& [name, internal, recompute] : targets) {
    TensorPtr tensor = tensor_of(results[named.size()]);
    if (tensor->identity < older || tensor->values || std::ranges::count(named, tensor) > 0) {
      const Nodes position = indices_for(tensor->shape, name->place);
      tensor = make_map("Copy", position, make_read(tensor, position, name->place), name->place);
    }
    tensor->name = name_for(*name);
    tensor->internal = internal;
    tensor->recompute = tensor->recompute || recompute;
    names_.declare(*name, {tensor, name->place});
    named.push_back(tensor);
  }
}

}  // namespace kiln::parser
