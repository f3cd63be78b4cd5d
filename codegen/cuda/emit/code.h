// A typed layer over CUDA text: statements, scopes, and the values of expressions in them.
//
// Each distinct expression is computed once in a scope. An i64 whose bounds allow it is an `int`.
#pragma once

#include <fmt/core.h>

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/cuda/emit/spelling.h"
#include "ir/algebra/facts.h"
#include "ir/algebra/simplify.h"

namespace kiln::cuda::codegen {

using ir::Expr;
using ir::Op;

struct Variable {
  std::string name;
  DType type;
};

/// What the kernel takes from outside, which is declared only if the code asks for it.
class Environment {
 public:
  virtual ~Environment() = default;
  /// Of a `size` or `stride` node.
  virtual std::string parameter(const Expr& leaf) = 0;
  /// A pointer into the buffer, and how far the element at `offset` is from there.
  virtual std::pair<std::string, Expr> start_of(int buffer, const Expr& offset) = 0;
  virtual std::string fault_flag() = 0;
  /// Of a parameter in which the host passes arithmetic on sizes, if there is room for one.
  virtual std::optional<std::string> from_host(const Expr& formula, DType type) = 0;
};

class Code {
 public:
  using Body = std::function<void()>;

  explicit Code(Environment& environment);

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * scopes_.size(), ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...);
    text_ += '\n';
  }
  [[nodiscard]] const std::string& text() const { return text_; }

  /// A name that nothing else has: one of the generator's own, or one like the user's `name`.
  std::string temporary(std::string_view stem);
  std::string identifier(std::string_view name);

  void when(const Expr& condition, const Body& body);
  /// The same, in a scope of its own even if the condition always holds.
  void scope(const Expr& condition, const Body& body);
  void branch(const Expr& condition, const Body& body, const Body& otherwise);
  /// Index `index` crosses `range`, which lies between 0 and `limit`.
  void loop(std::string_view name, int index, const ir::Range& range, const Expr& limit,
            const Body& body);
  /// A scope with any header.
  void block(std::string_view header, const Body& body);
  /// Declares the index, in this scope, as `value`, which is from 0 up to `limit`.
  void define(std::string_view name, int index, std::string_view value, const Expr& limit);

  /// In this scope, `expr` is the value of this C++ expression.
  void alias(const Expr& expr, std::string value) {
    scopes_.back().values[expr] = {std::move(value)};
  }

  /// What holds of the indices in scope, for idle threads too.
  [[nodiscard]] const ir::Facts& facts() const { return scopes_.back().facts; }
  void assume(const Expr& condition) { scopes_.back().facts.assume(condition); }
  Expr simplify(const Expr& expr) { return scopes_.back().simplify(expr); }

  /// Loads must have come through Memory::locator(). Those of one call are issued together, as
  /// vectors where they can be.
  std::vector<std::string> operator()(std::span<const Expr> exprs);
  std::string operator()(const Expr& expr) { return (*this)({&expr, 1})[0]; }
  /// Of the element at `offset`.
  std::string address(int buffer, const Expr& offset);

  /// An expression that stands for this C++ expression.
  Expr symbol(std::string text, DType type);
  /// The values that these have now, whatever is assigned later.
  std::vector<Expr> hold(std::span<const Expr> exprs);

  Variable variable(std::string_view stem, const Expr& initial);
  Expr get(const Variable& variable) { return symbol(variable.name, variable.type); }
  /// One after another.
  void set(std::span<const Variable> variables, std::span<const Expr> values);

 private:
  struct Scope {
    explicit Scope(ir::Facts known) : facts(std::move(known)), simplify(ir::simplifying(facts)) {}
    ir::Facts facts;
    ir::Rewriter simplify;
    std::unordered_map<Expr, Text> values;
    std::unordered_map<Expr, ir::RoughRange> bounds;
  };

  void scoped(const Body& body);
  void bind(int index, std::string name, const Expr& limit);
  [[nodiscard]] double greatest_below(const Expr& limit);
  ir::RoughRange bounds(const Expr& expr);
  std::string_view type_of(const Expr& expr);
  [[nodiscard]] const Text* find(const Expr& expr) const;
  int survey(const Expr& expr, std::vector<Expr>& loads);
  void divide_together(std::span<const Expr> quotients);
  void plan_loads(std::span<const Expr> loads);
  Text evaluate(const Expr& expr);
  Text named(const Expr& expr, const Text& text);
  Text operation(const Expr& expr);
  std::optional<Text> by_reciprocal(const Expr& division);
  Text load(const Expr& expr);
  std::string locate(int buffer, const Expr& offset);

  Environment& environment_;
  std::string text_;
  std::deque<Scope> scopes_;
  std::vector<std::string> symbols_;
  std::set<std::string> identifiers_;
  int temporaries_ = 0;

  // Of the expressions being evaluated: how often each node is used, and each load's vector.
  std::unordered_map<Expr, int> uses_;
  // The f32 quotients, by the longest chain of others that each waits for, and that for any node.
  std::vector<std::vector<Expr>> quotients_;
  std::unordered_map<Expr, int> quotient_depths_;
  struct VectorLoad {
    std::vector<Expr> loads;
    bool is_whole;
  };
  std::unordered_map<Expr, VectorLoad> vectors_;
};

}  // namespace kiln::cuda::codegen
