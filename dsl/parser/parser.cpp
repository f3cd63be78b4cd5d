#include "dsl/parser/parser.h"

#include <kiln/program.h>

#include <algorithm>

#include "support/stack.h"

namespace kiln::parser {

using ast::refuse;

Parser::Parser(std::string_view text, std::string_view file, const std::vector<Constant>& constants)
    : lexer_(text, file), file_(file) {
  for (const Constant& constant : constants) given_.emplace(constant.name, constant.values);
}

std::shared_ptr<const ast::Program> Parser::program() && {
  // A text is a program of its own, even if the body of a loop reads it.
  const ast::LoopScope outside(nullptr);
  while (!lexer_.at(Token::Kind::end)) {
    statement();
    lexer_.expect_newline();
  }
  return ast::make_program(inputs_, outputs_, lexer_.peek().place);
}

bool Parser::accept_keyword(std::string_view word) {
  return lexer_.peek(1).kind == Token::Kind::name && lexer_.accept(word);
}

// Such a statement has no `=` outside brackets, which the definition of a tensor of that name has.
bool Parser::accept_leading(std::string_view word) {
  if (!lexer_.at(word)) return false;
  int depth = 0;
  for (std::size_t ahead = 1; depth >= 0; ++ahead) {
    const Token& token = lexer_.peek(ahead);
    if (depth == 0 && token.kind == Token::Kind::newline) break;
    if (depth == 0 && token.text == "=") return accept_keyword(word);
    depth += nesting_of(token);
  }
  return lexer_.accept(word);
}

std::string_view Parser::builtin_ahead() const {
  if (lexer_.at("kiln") && lexer_.peek(1).text == "::") return lexer_.peek(2).text;
  const bool is_free = lexer_.at(Token::Kind::name) && names_.find(lexer_.peek().text) == nullptr;
  return is_free ? lexer_.peek().text : "";
}

const Token& Parser::take_builtin() {
  if (lexer_.peek(1).text == "::" && lexer_.accept("kiln")) lexer_.next();
  return lexer_.expect_name("a function");
}

const Token& Parser::new_name(std::string_view what) {
  const Token& name = lexer_.expect_name(what);
  names_.check_new(name);
  return name;
}

Value Parser::look_up(const Token& name) {
  const Symbol* symbol = names_.find(name.text);
  if (symbol == nullptr) refuse_unknown(name);
  return {symbol->value.is, name.place, name.text};
}

void Parser::refuse_unknown(const Token& name) const {
  const auto is_it = [&](const Target& target) { return target.name->text == name.text; };
  if (std::ranges::any_of(context_.targets, is_it)) {
    refuse(name.place, "{} is used in its own definition; for a recurrence, use scan or iterate",
           name.text);
  }
  if (context_.function != nullptr && context_.function->name == name.text)
    refuse(name.place, "{} calls itself, and functions cannot recurse; use iterate", name.text);
  refuse(name.place,
         "unknown name {}; a name must be declared before it is used, and those of a body are "
         "local to it",
         name.text);
}

}  // namespace kiln::parser

namespace kiln {

Program parse(std::string_view text, std::string_view file) { return parse(text, file, {}); }

Program parse(std::string_view text, std::string_view file,
              const std::vector<Constant>& constants) {
  return with_large_stack(
      [&] { return ast::Handles::wrap(parser::Parser(text, file, constants).program()); });
}

}  // namespace kiln
