// The text's own functions. A call is expanded where it stands, and leaves no trace in the program.

#include <algorithm>

#include "dsl/parser/parser.h"
#include "dsl/syntax/renaming.h"

namespace kiln::parser {
namespace {

using namespace ast;

// A longer chain of calls is named by its ends.
constexpr std::size_t kLongestChain = 4;

void add_free_indices(std::vector<IndexPtr>& indices, const Value& value) {
  if (const auto* scalar = value.as<NodePtr>()) add_indices(indices, (*scalar)->free_indices);
  if (const auto* list = value.as<List>()) {
    for (const Value& item : *list->items) add_free_indices(indices, item);
  }
}

// New indices for those that are free in the arguments, so that the function's own reductions and
// definitions cannot capture them by accident. The steps of loops cannot be captured.
Renaming::Pairs aliases_for(const Values& arguments) {
  std::vector<IndexPtr> indices;
  for (const Value& argument : arguments) add_free_indices(indices, argument);
  Renaming::Pairs pairs;
  for (const IndexPtr& index : indices) {
    if (loop_counted_by(index) == nullptr)
      pairs.emplace_back(index, std::make_shared<const ast::Index>(*index));
  }
  return pairs;
}

// `value`, as if it were written at `place`.
Value renamed(const Value& value, Renaming& rename, const Place& place) {
  if (const auto* scalar = value.as<NodePtr>()) return {rename(*scalar), place};
  if (value.as<List>() == nullptr) return {value.is, place};
  Values items;
  for (const Value& item : *value.as<List>()->items) items.push_back(renamed(item, rename, place));
  return make_list(std::move(items), place);
}

}  // namespace

void Parser::function() {
  const Token& name = new_name("a function's name");
  UserFunction function{.name = name.text, .visible = names_.outermost_count()};
  lexer_.expect("(");
  while (!lexer_.accept(")")) {
    if (!function.parameters.empty() && !lexer_.accept(",")) lexer_.fail_expecting("',' or ')'");
    const Token& parameter = lexer_.expect_name("a parameter's name");
    if (std::ranges::count(function.parameters, parameter.text) > 0)
      refuse(parameter.place, "{} has two parameters called {}", name.text, parameter.text);
    function.parameters.push_back(parameter.text);
    if (lexer_.accept("=")) {
      function.defaults.push_back(expression());
    } else if (!function.defaults.empty()) {
      refuse(parameter.place, "{} needs a default, since an earlier parameter has one",
             parameter.text);
    }
  }
  function.is_block = lexer_.at("{");
  if (!function.is_block && !lexer_.accept("="))
    lexer_.fail_expecting("'=' and an expression, or a body in braces");
  if (lexer_.at(Token::Kind::newline)) lexer_.fail_expecting("an expression");
  measure_body(function);
  names_.declare(name, {&functions_.emplace_back(std::move(function)), name.place});
}

// Passes over it, to the end of its line.
void Parser::measure_body(UserFunction& function) {
  function.begin = lexer_.position();
  function.binds = function.is_block;
  for (int depth = 0; depth > 0 || !lexer_.at(Token::Kind::newline);) {
    const Token& token = lexer_.next();
    depth += nesting_of(token);
    std::size_t tokens = 1;
    if (token.kind == Token::Kind::name && lexer_.at("(")) {
      function.binds = function.binds || find_reduction(token.text) ||
                       find_custom_reduce(token.text) || find_scatter(token.text) ||
                       token.text == "iterate";
      const Symbol* symbol = names_.find(token.text);
      const auto* callee = symbol != nullptr ? symbol->value.as<const UserFunction*>() : nullptr;
      if (callee != nullptr && std::ranges::count(function.parameters, token.text) == 0)
        tokens += (*callee)->expansion;
    }
    function.expansion = std::min(function.expansion + tokens, kMostExpandedTokens + 1);
  }
  function.end = lexer_.position();
}

Value Parser::call_function(const UserFunction& function, const Place& place) {
  const std::size_t required = function.parameters.size() - function.defaults.size();
  Values values;
  for (const auto& given : match(function.name, function.parameters, required, arguments(), place))
    values.push_back(given ? *given : function.defaults[values.size() - required]);
  if (std::ranges::count(calls_, &function, &decltype(calls_)::value_type::first) > 0)
    refuse(place, "{} calls itself, and functions cannot recurse; use iterate", function.name);
  const std::size_t own = function.end - function.begin;
  spend(own, place, function.expansion - std::min(own, function.expansion));

  Renaming alias(function.binds ? aliases_for(values) : Renaming::Pairs(), place);
  for (Value& value : values) {
    if (const auto* list = value.as<List>()) spend(list->count, place);
    value = renamed(value, alias, place);
  }
  const Value result = function_body(function, values, place);
  if (const auto* list = result.as<List>()) spend(list->count, place);
  Renaming restore = alias.inverse();
  Value restored = renamed(result, restore, place);
  spend(restore.copies(), place);
  restored.origin = function.name;
  restored.is_result = true;
  return restored;
}

// The places in the result are of no use, since they point into `chain`.
Value Parser::function_body(const UserFunction& function, const Values& arguments,
                            const Place& place) {
  // Whatever names a place in the body then names the calls that lead to it.
  const std::string chain =
      calls_.size() < kLongestChain
          ? fmt::format("{}: in {}: {}", to_string(place), function.name, file_)
          : fmt::format("{}: ...: {}:{}:{}: in {}: {}", to_string(calls_.front().second), file_,
                        place.line, place.column, function.name, file_);
  lexer_.set_file(function.begin, function.end + 1, chain);
  const std::size_t after = lexer_.position();
  lexer_.go_to(function.begin);
  Context outer = std::exchange(context_, {.function = &function});
  calls_.emplace_back(&function, place);
  const Names::Scope scope(names_, Names::Owner::function, function.visible);
  for (std::size_t n = 0; n < arguments.size(); ++n) {
    const Place line{file_, lexer_.peek().place.line};
    names_.declare({Token::Kind::name, function.parameters[n], line}, arguments[n]);
  }

  Value result = function.is_block ? block_result() : expression();
  lexer_.expect_newline();

  calls_.pop_back();
  context_ = std::move(outer);
  lexer_.go_to(after);
  return result;
}

Value Parser::block_result() {
  const Place& brace = lexer_.expect("{").place;
  while (!ends_block()) {
    if (accept_leading("return")) {
      Values results = {expression()};
      while (lexer_.accept(",")) results.push_back(expression());
      if (!ends_block()) lexer_.fail_expecting("'}', since return is the last statement");
      return results.size() == 1 ? results.front() : make_list(results, brace);
    }
    statement();
    if (!lexer_.at("}")) lexer_.expect_newline();
  }
  refuse(brace, "the body of {} ends without a return", context_.function->name);
}

void Parser::spend(std::size_t tokens, const Place& place, std::size_t ahead) {
  expanded_ += tokens;
  if (expanded_ + ahead <= kMostExpandedTokens) return;
  fail_at(place, ErrorCode::resource,
          "the text's functions and loops expand to more than the limit of {} tokens",
          kMostExpandedTokens);
}

}  // namespace kiln::parser
