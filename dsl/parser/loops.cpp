// `iterate`, `next` and `until`.

#include <algorithm>

#include "dsl/parser/parser.h"
#include "dsl/syntax/printer.h"

namespace kiln::parser {

using namespace ast;

Value Parser::iterate(const Token& name, const std::vector<Target>& targets) {
  lexer_.expect("(");
  const Place index_place = lexer_.peek().place;
  const std::vector<IndexPtr> indices = bound_indices();
  if (indices.size() != 1)
    refuse(index_place, "iterate runs along one index, not {}; nest the loops", indices.size());

  std::vector<Target> carried;
  std::vector<Start> starts;
  while (starts.empty() || !lexer_.accept(")")) {
    if (!lexer_.accept(",")) lexer_.fail_expecting("',' and a tensor to carry, such as U = A");
    const bool internal = accept_keyword("internal");
    const Token& own = lexer_.expect_name("the name of a tensor to carry");
    lexer_.expect("=");
    const Value value = expression();
    const auto* scalar = value.as<NodePtr>();
    const TensorPtr initial = scalar != nullptr
                                  ? make_map(name_for(own) + "_initial", {}, *scalar, value.place)
                                  : tensor_of(value);
    const bool is_named = starts.size() < targets.size();
    starts.push_back({initial, name_for(own),
                      is_named ? name_for(*targets[starts.size()].name) : "Iterate", own.place});
    carried.push_back({&own, internal});
  }
  if (!lexer_.at("{")) lexer_.fail_expecting("the body of the loop, in braces");

  const std::size_t begin = lexer_.position();
  const auto body = [&](const std::vector<TensorPtr>& tensors) {
    spend(lexer_.position() - begin, name.place);
    lexer_.go_to(begin);
    return loop_body({carried, tensors, std::vector<Next>(tensors.size())});
  };
  Values lasts;
  for (const TensorPtr& last : make_loop(indices.front(), starts, body, name.place))
    lasts.push_back({last, name.place, name.text, true});
  return lasts.size() == 1 ? lasts.front() : make_list(lasts, name.place);
}

std::vector<Next> Parser::loop_body(LoopBody body) {
  const Names::Scope scope(names_, Names::Owner::loop);
  for (std::size_t n = 0; n < body.carried.size(); ++n) {
    body.carried[n]->internal = body.targets[n].internal;
    names_.declare(*body.targets[n].name, {body.carried[n], body.targets[n].name->place});
  }
  LoopBody* const outer = std::exchange(context_.loop, &body);
  lexer_.expect("{");
  while (!ends_block()) {
    statement();
    if (!lexer_.at("}")) lexer_.expect_newline();
  }
  context_.loop = outer;
  for (std::size_t n = 0; n < body.nexts.size(); ++n) {
    if (body.nexts[n].tensor) continue;
    const Token& name = *body.targets[n].name;
    refuse(name.place, "{0} is carried, but the body has no 'next {0} = ...'", name.text);
  }
  return std::move(body.nexts);
}

void Parser::next() {
  const Token& name = lexer_.expect_name("the name of a carried tensor");
  if (context_.loop == nullptr)
    refuse(name.place, "next can be used only in the body of an iterate");
  LoopBody& body = *context_.loop;
  const auto is_it = [&](const Target& target) { return target.name->text == name.text; };
  const std::size_t n = std::ranges::find_if(body.targets, is_it) - body.targets.begin();
  if (n == body.targets.size())
    refuse(name.place, "{} is not carried by the innermost loop, so it has no next", name.text);
  if (body.nexts[n].tensor)
    refuse(name.place, "{} has its next already, on line {}", name.text, body.nexts[n].place.line);

  const bool has_indices = lexer_.at("(");
  const Nodes position = has_indices ? scalars("(", ")") : Nodes();
  lexer_.expect("=");
  const Value value = expression();
  const bool is_scalar = value.as<NodePtr>() != nullptr;
  if (is_scalar && !has_indices && !body.carried[n]->shape.empty()) {
    refuse(name.place,
           "{0} is {1}, so a formula for it lists its indices: next {0}(i, ...) =", name.text,
           ast::describe(*body.carried[n]));
  }
  body.nexts[n] = {has_indices || is_scalar
                       ? make_map(name_for(name) + "_next", position, scalar_of(value), name.place)
                       : tensor_of(value),
                   name.place};
}

void Parser::until(const Place& place) {
  if (context_.loop == nullptr) refuse(place, "until can be used only in the body of an iterate");
  const Value condition = expression();
  if (lexer_.at("=")) lexer_.fail_expecting("a comparison, such as '=='");
  if (const auto* tensor = condition.as<TensorPtr>()) return set_until(*tensor, place);
  set_until(scalar_of(condition), place);
}

}  // namespace kiln::parser
