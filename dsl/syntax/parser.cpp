// The text form, to the surface syntax. docs/language.md has the grammar.

#include <kiln/constant.h>
#include <kiln/program.h>

#include <limits>
#include <unordered_map>

#include "dsl/lexer.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/elaborate.h"
#include "dsl/syntax/facts.h"
#include "dsl/syntax/marked_combiners.h"
#include "dsl/syntax/printer.h"
#include "dsl/syntax/values.h"
#include "support/stack.h"
#include "support/types.h"

namespace kiln::ast {
namespace {

/// Brackets, signs and tighter operators within one another, each of which the parser recurses for.
constexpr int kMaxNesting = 200;

// What a declared name stands for: exactly one of these three.
struct Symbol {
  NodePtr value = {};
  TensorPtr tensor = {};
  Nodes tuple = {};
  int line = 0;
};

class Parser {
 public:
  Parser(std::string_view text, std::string_view file, const std::vector<Constant>& constants)
      : lexer_(text, file) {
    for (const Constant& constant : constants) given_.emplace(constant.name, constant.values);
  }

  std::shared_ptr<const Program> program() && {
    while (!lexer_.at(Token::Kind::end)) {
      statement();
      lexer_.expect_newline();
    }
    return make_program(inputs_, outputs_, lexer_.peek().place);
  }

 private:
  void statement();
  void size();
  void input();
  void constant();
  void fact();
  void index();
  void output();
  /// Returns the name that it has declared.
  std::string_view binding();
  void definition();
  void scatter(Tensor& tensor, const Place& place);

  NodePtr expression(int weakest = 1);
  NodePtr operators(NodePtr left, int weakest);
  NodePtr unary();
  NodePtr primary();
  NodePtr symbol(const Token& name, const Symbol& symbol);
  NodePtr builtin(const Token& name);
  NodePtr component(const Nodes& tuple);
  Nodes custom_reduce(const Token& name, ir::ScanKind kind);
  Nodes combiner(const Nodes& earlier, const Nodes& later);
  Nodes list(std::string_view open, std::string_view close);
  std::vector<IndexPtr> bound_indices();
  DType type();
  TensorPtr tensor();

  /// Keywords are contextual: one counts only where a name follows it.
  bool accept_keyword(std::string_view word) {
    return lexer_.peek(1).kind == Token::Kind::name && lexer_.accept(word);
  }
  bool accept_require();
  /// The name of the function or constant that comes next, unless a declaration hides it.
  [[nodiscard]] std::string_view builtin_ahead() const {
    if (lexer_.at("kiln") && lexer_.peek(1).text == "::") return lexer_.peek(2).text;
    const bool is_free = lexer_.at(Token::Kind::name) && !symbols_.contains(lexer_.peek().text);
    return is_free ? lexer_.peek().text : "";
  }
  const Token& take_builtin() {
    if (lexer_.peek(1).text == "::" && lexer_.accept("kiln")) lexer_.next();
    return lexer_.expect_name("a function");
  }
  const Token& new_name(std::string_view what);
  void declare(const Token& name, Symbol symbol);
  const Symbol& look_up(const Token& name);
  [[noreturn]] void refuse_unknown(const Token& name) const;

  Lexer lexer_;
  std::unordered_map<std::string_view, Symbol> symbols_;
  /// The values of constants that have none in the text.
  std::unordered_map<std::string_view, std::shared_ptr<const Array>> given_;
  std::vector<TensorPtr> inputs_;
  std::vector<Output> outputs_;
  std::string_view being_defined_;
  int nesting_ = 0;
};

const Token& Parser::new_name(std::string_view what) {
  const Token& name = lexer_.expect_name(what);
  if (const auto old = symbols_.find(name.text); old != symbols_.end()) {
    refuse(name.place, "{} is already declared, on line {}", name.text, old->second.line);
  }
  return name;
}

void Parser::declare(const Token& name, Symbol symbol) {
  symbol.line = name.place.line;
  symbols_.emplace(name.text, std::move(symbol));
}

const Symbol& Parser::look_up(const Token& name) {
  const auto found = symbols_.find(name.text);
  if (found == symbols_.end()) refuse_unknown(name);
  return found->second;
}

void Parser::refuse_unknown(const Token& name) const {
  if (name.text == being_defined_) {
    refuse(name.place, "{} is used in its own definition; for a recurrence, use scan", name.text);
  }
  if (find_scatter(name.text)) {
    refuse(name.place, "{0} gives a whole tensor, as in: Next = {0}(Base, {{i, j}}, value)",
           name.text);
  }
  refuse(name.place, "unknown name {}; a name must be declared before it is used", name.text);
}

void Parser::statement() {
  const auto repeat = [&](auto item) {
    std::invoke(item, this);
    while (lexer_.accept(",")) std::invoke(item, this);
  };
  if (accept_keyword("size")) return repeat(&Parser::size);
  if (accept_keyword("input")) return repeat(&Parser::input);
  if (accept_keyword("constant")) return repeat(&Parser::constant);
  if (accept_require()) return repeat(&Parser::fact);
  if (accept_keyword("index")) return repeat(&Parser::index);
  if (accept_keyword("output")) return repeat(&Parser::output);
  if (accept_keyword("let")) return repeat(&Parser::binding);
  definition();
}

// A fact need not begin with a name. It has no `=`, which the definition of a tensor called
// `require` has.
bool Parser::accept_require() {
  if (!lexer_.at("require")) return false;
  for (std::size_t ahead = 1; lexer_.peek(ahead).kind != Token::Kind::newline; ++ahead) {
    if (lexer_.peek(ahead).text == "=") return accept_keyword("require");
  }
  return lexer_.accept("require");
}

void Parser::fact() {
  const Place place = lexer_.peek().place;
  const NodePtr condition = expression();
  if (lexer_.at("=")) lexer_.fail_expecting("a comparison, such as '=='");
  add_fact(condition, place);
}

void Parser::constant() {
  const Token& name = new_name("a constant's name");
  lexer_.expect(":");
  const DType element = type();
  // As an input first, for the checks of its shape.
  const TensorPtr like = make_tensor(std::string(name.text), name.place);
  define_input(*like, element, list("[", "]"), name.place);
  std::vector<std::int64_t> shape;
  for (const NodePtr& extent : like->shape) {
    shape.push_back(ir::as_integer(Elaborator(name.place).lower(extent, i64)).value_or(-1));
    if (shape.back() >= 0) continue;
    refuse(name.place, "the extents of the constant {} must be numbers from 0 up, not {}",
           name.text, describe(extent));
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
           describe(*like), to_string(values->type()), to_string(values->shape()));
  }
  const TensorPtr tensor = make_tensor(std::string(name.text), name.place);
  define_constant(*tensor, std::move(values), name.place);
  declare(name, {.tensor = tensor});
}

void Parser::size() {
  const Token& name = new_name("a size's name");
  std::optional<std::int64_t> declared;
  if (lexer_.accept("=")) {
    const bool negated = lexer_.accept("-");
    declared = lexer_.expect_integer("an integer", negated);
  }
  declare(name, {.value = make_size(std::string(name.text), declared, name.place)});
}

void Parser::input() {
  const bool constant = accept_keyword("const");
  const Token& name = new_name("an input's name");
  lexer_.expect(":");
  const DType element = type();
  const TensorPtr tensor = make_tensor(std::string(name.text), name.place);
  tensor->constant = constant;
  define_input(*tensor, element, list("[", "]"), name.place);
  inputs_.push_back(tensor);
  declare(name, {.tensor = tensor});
}

void Parser::index() {
  const Token& name = new_name("an index's name");
  lexer_.expect("<");
  declare(name, {.value = make_index(std::string(name.text), expression(), name.place)});
}

void Parser::output() {
  const Place place = lexer_.peek().place;
  TensorPtr result = tensor();
  outputs_.push_back({std::move(result), lexer_.accept("in") ? tensor() : nullptr, place});
}

std::string_view Parser::binding() {
  const Token& name = new_name("a name");
  lexer_.expect("=");
  Symbol symbol;
  if (const std::optional<ir::ScanKind> kind = find_custom_reduce(builtin_ahead())) {
    symbol.tuple = custom_reduce(take_builtin(), *kind);
    if (lexer_.at("[")) symbol = {.value = operators(component(symbol.tuple), 1)};
  } else {
    symbol.value = expression();
  }
  declare(name, std::move(symbol));
  return name.text;
}

void Parser::definition() {
  const bool internal = accept_keyword("internal");
  const bool recompute = accept_keyword("recompute");
  if (lexer_.at(Token::Kind::name) && !(lexer_.peek(1).text == "(" || lexer_.peek(1).text == "=")) {
    lexer_.fail_expecting(
        "size, input, index, let or output and a name, a constant, a fact or a definition");
  }
  const Token& name = new_name("a statement");
  const TensorPtr tensor = make_tensor(std::string(name.text), name.place);
  tensor->internal = internal;
  tensor->recompute = recompute;
  being_defined_ = name.text;
  if (lexer_.accept("=")) {
    scatter(*tensor, name.place);
  } else {
    const Nodes position = list("(", ")");
    lexer_.expect("=");
    define_map(*tensor, position, expression(), name.place);
  }
  declare(name, {.tensor = tensor});
}

void Parser::scatter(Tensor& tensor, const Place& place) {
  const std::optional<ir::ScatterKind> kind = find_scatter(builtin_ahead());
  if (!kind) {
    lexer_.fail_expecting(fmt::format(
        "a scatter (any other definition lists its indices: {0}(i, j) = or {0}() =)", tensor.name));
  }
  take_builtin();
  lexer_.expect("(");
  const TensorPtr base = this->tensor();
  lexer_.expect(",");
  Nodes position = list("{", "}");
  lexer_.expect(",");
  const NodePtr value = expression();
  lexer_.expect(")");
  define_scatter(tensor, *kind, base, std::move(position), value, place);
}

NodePtr Parser::expression(int weakest) {
  if (nesting_++ > kMaxNesting) {
    fail_at(lexer_.peek().place, ErrorCode::resource,
            "this expression is nested more than {} deep; name a part of it with let", kMaxNesting);
  }
  NodePtr result = operators(unary(), weakest);
  --nesting_;
  return result;
}

NodePtr Parser::operators(NodePtr left, int weakest) {
  while (true) {
    const std::optional<Function> function = find_operator(lexer_.peek().text, 2);
    if (!function || info(*function).precedence < weakest) return left;
    const Token& token = lexer_.next();
    left = make_call(*function, {left, expression(info(*function).precedence + 1)}, token.place);
  }
}

NodePtr Parser::unary() {
  if (lexer_.peek(1).kind == Token::Kind::integer && lexer_.accept("-")) {
    return make_integer(lexer_.expect_integer("an integer", true));
  }
  if (lexer_.accept("+")) return expression(kUnaryPrecedence);
  const std::optional<Function> function = find_operator(lexer_.peek().text, 1);
  if (!function) return primary();
  const Token& token = lexer_.next();
  return make_call(*function, {expression(kUnaryPrecedence)}, token.place);
}

NodePtr Parser::primary() {
  if (lexer_.at(Token::Kind::integer)) return make_unsigned(lexer_.expect_unsigned("an integer"));
  if (lexer_.at(Token::Kind::real)) return make_real(lexer_.expect_real("a float"));
  if (lexer_.accept("(")) {
    NodePtr inner = expression();
    lexer_.expect(")");
    return inner;
  }
  if (!builtin_ahead().empty()) return builtin(take_builtin());
  const Token& name = lexer_.expect_name("an expression");
  return symbol(name, look_up(name));
}

NodePtr Parser::symbol(const Token& name, const Symbol& symbol) {
  if (!symbol.tuple.empty()) return component(symbol.tuple);
  if (symbol.value && lexer_.at("(")) {
    refuse(name.place, "{}, declared on line {}, is not a tensor or a function", name.text,
           symbol.line);
  }
  if (symbol.value) return symbol.value;
  if (!lexer_.at("(")) {
    refuse(name.place, "{0} is a tensor, so it must be read at a position, as in {0}({1})",
           name.text, symbol.tensor->shape.empty() ? "" : "i, ...");
  }
  return make_read(symbol.tensor, list("(", ")"), name.place);
}

NodePtr Parser::builtin(const Token& name) {
  if (name.text == "inf") return make_real(inf);
  if (name.text == "pi") return make_real(pi);
  if (name.text == "nan") return make_real(std::numeric_limits<double>::quiet_NaN());
  if (name.text == "true" || name.text == "false") return make_truth(name.text == "true");
  if (const std::optional<Function> function = find_function(name.text)) {
    if (info(*function).rule != TypeRule::named)
      return make_call(*function, list("(", ")"), name.place);
    lexer_.expect("(");
    const DType named = type();
    return make_call(*function, named, list(",", ")"), name.place);
  }
  if (const std::optional<ir::ScanKind> kind = find_custom_reduce(name.text)) {
    return component(custom_reduce(name, *kind));
  }
  const auto last_argument = [&] {
    lexer_.expect(",");
    NodePtr value = expression();
    lexer_.expect(")");
    return value;
  };
  if (const std::optional<ir::ReductionKind> reduction = find_reduction(name.text)) {
    lexer_.expect("(");
    std::vector<IndexPtr> indices = bound_indices();
    return make_reduction(*reduction, std::move(indices), last_argument(), name.place);
  }
  if (name.text != "cast") refuse_unknown(name);
  lexer_.expect("(");
  const DType target = type();
  return make_cast(target, last_argument(), name.place);
}

NodePtr Parser::component(const Nodes& tuple) {
  if (!lexer_.accept("[")) lexer_.fail_expecting("a component of the tuple, such as [0]");
  const Place place = lexer_.peek().place;
  const std::int64_t number = lexer_.expect_integer("a component's number");
  if (number >= std::ssize(tuple)) {
    refuse(place, "there is no component {} in a tuple of {}; they count from 0", number,
           tuple.size());
  }
  lexer_.expect("]");
  return tuple[number];
}

Nodes Parser::custom_reduce(const Token& name, ir::ScanKind kind) {
  lexer_.expect("(");
  std::vector<IndexPtr> indices = bound_indices();
  lexer_.expect(",");
  const Nodes elements = list("{", "}");
  lexer_.expect(",");
  const Nodes initial = list("{", "}");
  lexer_.expect(",");
  const Place mark = lexer_.peek().place;
  const bool is_marked = lexer_.accept("associative");
  const auto combine = [this](const Nodes& p, const Nodes& q) { return combiner(p, q); };
  Nodes components =
      make_custom_reduce(kind, std::move(indices), elements, initial, combine, name.place);
  lexer_.expect(")");
  return is_marked ? mark_associative(components, mark) : components;
}

Nodes Parser::combiner(const Nodes& earlier, const Nodes& later) {
  std::vector<std::string_view> locals;
  const auto parameter = [&](const Nodes& state) {
    const Token& name = new_name("a parameter's name");
    declare(name, {.tuple = state});
    locals.push_back(name.text);
  };
  if (!lexer_.accept("(")) lexer_.fail_expecting("a combiner, such as (p, q) -> {p[0] + q[0]}");
  parameter(earlier);
  lexer_.expect(",");
  parameter(later);
  lexer_.expect(")");
  lexer_.expect("->");
  if (lexer_.accept("let")) {
    // A binding may be a custom reduction, which reaches its own combiner without passing
    // expression().
    ++nesting_;
    locals.push_back(binding());
    while (lexer_.accept(",")) locals.push_back(binding());
    --nesting_;
    lexer_.expect("in");
  }
  Nodes combined = list("{", "}");
  for (const std::string_view name : locals) symbols_.erase(name);
  return combined;
}

Nodes Parser::list(std::string_view open, std::string_view close) {
  lexer_.expect(open);
  Nodes items;
  while (!lexer_.accept(close)) {
    if (!items.empty() && !lexer_.accept(",")) {
      lexer_.fail_expecting(fmt::format("',' or '{}'", close));
    }
    items.push_back(expression());
  }
  return items;
}

std::vector<IndexPtr> Parser::bound_indices() {
  std::vector<IndexPtr> indices;
  const bool several = lexer_.accept("{");
  while (indices.empty() || (several && lexer_.accept(","))) {
    const Token& name = lexer_.expect_name("an index");
    const NodePtr& value = look_up(name).value;
    if (!value || value->kind != Kind::index) {
      refuse(name.place, "{} is not an index, so nothing can run over it", name.text);
    }
    indices.push_back(value->indices.front());
  }
  if (several) lexer_.expect("}");
  return indices;
}

DType Parser::type() {
  const std::optional<DType> type = parse_dtype(lexer_.peek().text);
  if (!type) lexer_.fail_expecting("a type (f64 f32 f16 bf16 i64 u64 i32 u32 i16 u16 i8 u8 bool)");
  lexer_.next();
  return *type;
}

TensorPtr Parser::tensor() {
  const Token& name = lexer_.expect_name("a tensor's name");
  const Symbol& symbol = look_up(name);
  if (!symbol.tensor) refuse(name.place, "{} is not a tensor", name.text);
  return symbol.tensor;
}

}  // namespace
}  // namespace kiln::ast

namespace kiln {

Program parse(std::string_view text, std::string_view file) { return parse(text, file, {}); }

Program parse(std::string_view text, std::string_view file,
              const std::vector<Constant>& constants) {
  return with_large_stack(
      [&] { return ast::Handles::wrap(ast::Parser(text, file, constants).program()); });
}

}  // namespace kiln
