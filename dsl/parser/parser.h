// The text form, to the surface syntax. docs/language.md has the grammar.
//
// It builds as it reads, with no tree of its own. So a function is a range of tokens that is read
// again at each call, as is the body of a loop whose carried types were not yet known.
#pragma once

#include <kiln/constant.h>

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dsl/lexer.h"
#include "dsl/parser/arguments.h"
#include "dsl/parser/names.h"
#include "dsl/parser/value.h"
#include "dsl/syntax/build.h"
#include "dsl/syntax/loops.h"

namespace kiln::parser {

struct Operation;

/// The most tokens that are read again, in all, for calls of functions and trials of loops.
inline constexpr std::size_t kMostExpandedTokens = 1'000'000;

struct UserFunction {
  std::string_view name;
  std::vector<std::string_view> parameters = {};
  /// For the last parameters.
  Values defaults = {};
  /// The tokens of its expression or its block.
  std::size_t begin = 0;
  std::size_t end = 0;
  bool is_block = false;
  /// As in Names::Scope.
  std::size_t visible = 0;
  /// Whether it may bind an index itself, and so capture one of an argument's.
  bool binds = false;
  /// Its tokens and those of the functions that it plainly calls, up to just past the limit.
  std::size_t expansion = 0;
};

class Parser {
 public:
  Parser(std::string_view text, std::string_view file, const std::vector<Constant>& constants);

  std::shared_ptr<const ast::Program> program() &&;

 private:
  /// A name that is being defined, with its marks.
  struct Target {
    const Token* name = nullptr;
    bool internal = false;
    bool recompute = false;
  };

  /// The body of a loop that is being read.
  struct LoopBody {
    std::vector<Target> targets;
    std::vector<ast::TensorPtr> carried;
    std::vector<ast::Next> nexts;
  };

  /// What a call of a function sets aside.
  struct Context {
    const UserFunction* function = nullptr;
    LoopBody* loop = nullptr;
    /// Of the definition in hand, and the first token after its `=`.
    std::vector<Target> targets = {};
    const Token* start = nullptr;
  };

  // parser.cpp: words and names.

  /// Keywords are contextual: one counts only where a name follows it.
  bool accept_keyword(std::string_view word);
  /// For a keyword that any expression may follow.
  bool accept_leading(std::string_view word);
  /// The name of the function or constant that comes next, unless a declaration hides it.
  [[nodiscard]] std::string_view builtin_ahead() const;
  const Token& take_builtin();
  const Token& new_name(std::string_view what);
  Value look_up(const Token& name);
  [[noreturn]] void refuse_unknown(const Token& name) const;

  // statements.cpp

  void statement();
  void size();
  void input();
  void constant();
  void fact();
  void index();
  void output();
  void binding();
  Target target();
  void definition();
  void define_whole(const std::vector<Target>& targets);
  /// That of a tensor. In a function it begins with the function's.
  [[nodiscard]] std::string name_for(const Token& name) const;
  ast::TensorPtr named_tensor();
  /// Skips the end of a line in a block. Takes the closing brace instead if that is next.
  bool ends_block();

  // expressions.cpp

  Value expression(int weakest = 1);
  ast::NodePtr scalar() { return scalar_of(expression()); }
  Value unary();
  Value primary();
  Value postfix(Value value);
  Value component(const Value& tuple);
  Value builtin();
  Value call_builtin(const Token& name, ast::Function function);
  [[nodiscard]] bool are_indices_ahead() const;
  std::vector<ast::IndexPtr> bound_indices();
  Value custom_reduce(const Token& name, ir::ScanKind kind);
  ast::Nodes combiner(const ast::Nodes& earlier, const ast::Nodes& later);
  Values list(std::string_view open, std::string_view close);
  ast::Nodes scalars(std::string_view open, std::string_view close);
  std::vector<Argument> arguments();
  [[nodiscard]] bool is_type_ahead(std::size_t ahead) const;
  DType type();

  // tensors.cpp: expressions that give whole tensors.

  /// `build` of scalars, or of the elements of tensors after broadcasting.
  Value pointwise(std::string_view name, const Values& operands, const Place& place,
                  const std::function<ast::NodePtr(ast::Nodes)>& build);
  Value apply(ast::Function function, const Values& operands, const Place& place);
  Value call_operation(const Token& name, const Operation& operation);
  Value scatter(const Token& name, ir::ScatterKind kind, const std::vector<Target>& targets);
  Value subscript(const Value& tensor);
  Value property(const Token& name);

  // loops.cpp

  Value iterate(const Token& name, const std::vector<Target>& targets);
  std::vector<ast::Next> loop_body(LoopBody body);
  void next();
  void until(const Place& place);

  // functions.cpp

  void function();
  void measure_body(UserFunction& function);
  Value call_function(const UserFunction& function, const Place& place);
  Value function_body(const UserFunction& function, const Values& arguments, const Place& place);
  Value block_result();
  /// Counts toward kMostExpandedTokens, if there is room for `ahead` more beyond them.
  void spend(std::size_t tokens, const Place& place, std::size_t ahead = 0);

  Lexer lexer_;
  std::string_view file_;
  Names names_;
  /// The values of constants that have none in the text.
  std::unordered_map<std::string_view, std::shared_ptr<const Array>> given_;
  std::vector<ast::TensorPtr> inputs_;
  std::vector<ast::Output> outputs_;
  std::deque<UserFunction> functions_;
  /// Those that are being expanded, with the places of their calls.
  std::vector<std::pair<const UserFunction*, Place>> calls_;
  Context context_;
  std::size_t expanded_ = 0;
  int nesting_ = 0;
};

}  // namespace kiln::parser
