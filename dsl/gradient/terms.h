// The expressions that gradients are made of: those of the program IR, with its composite float
// functions kept whole (see ast::Composites), since each has a derivative of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "dsl/syntax/functions.h"
#include "ir/expr.h"

namespace kiln::gradient {

using ir::Expr;
using ir::Op;
using Exprs = std::vector<Expr>;
/// Numbers of indices, or of stages.
using Numbers = std::vector<int>;

inline int number_of(const Expr& read_or_index) { return static_cast<int>(read_or_index->value); }
bool has(const Numbers& list, int number);
Numbers joined(Numbers a, const Numbers& b);
Numbers without(Numbers list, const Numbers& unwanted);

// Building. These drop factors of 1 and move signs outward, which changes no value.

Expr constant(double value, DType type);
Expr apply(Op op, const Expr& a);
Expr apply(Op op, const Expr& a, const Expr& b);
Expr apply(ast::Function composite, const Expr& a);
Expr cast(DType type, const Expr& a);
Expr where(const Expr& condition, const Expr& a, const Expr& b);
Expr opposite(const Expr& condition);
Expr operator-(const Expr& a);
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator+(double a, const Expr& b);
Expr operator-(double a, const Expr& b);
Expr operator*(const Expr& a, double b);

/// A product, as `scale * varying / divisor`.
struct Factors {
  Expr varying;
  Expr scale;
  Expr divisor;
};
Factors factors_of(const Expr& expr, const std::function<bool(const Expr&)>& is_fixed,
                   int depth = 0);

/// Conditions that must all hold. Each may guard the reads of those after it.
using Mask = Exprs;

/// `mask`, and then each part of `condition` that it lacks.
Mask restricted(Mask mask, const Expr& condition);
Expr all_of(const Mask& mask);

/// A value that counts as exactly 0, and must not be evaluated, where its mask does not hold.
struct Masked {
  Mask mask = {};
  Expr value = {};

  explicit operator bool() const { return static_cast<bool>(value); }
  /// With the mask as a `where`.
  [[nodiscard]] Expr plain() const;
};

/// Either may be nothing. The sum's mask holds wherever one of theirs does.
Masked operator+(const Masked& a, const Masked& b);

// Looking inside, and rewriting.

Exprs position_of(const Numbers& indices);
/// The indices of a position that is made of distinct ones.
std::optional<Numbers> plain_indices(const Exprs& position);
/// In the order of their first mention.
Numbers indices_in(const Exprs& roots);
bool uses(const Expr& expr, const Numbers& indices);
/// Whether it is made of constants and sizes alone.
bool is_uniform(const Expr& expr);
Exprs reads_in(const Exprs& roots);

/// Gives a node's replacement, or nothing to keep it. It sees the operands already rewritten.
using Rule = std::function<Expr(const Expr&)>;
Expr rewrite(const Expr& root, const Rule& rule);

/// New values for indices, which are all replaced at once.
using Substitution = std::map<int, Expr>;
Substitution substitution(const Numbers& indices, const Exprs& values);
Expr substitute(const Expr& expr, const Substitution& values);
Exprs substitute(Exprs list, const Substitution& values);
Masked substitute(const Masked& term, const Substitution& values);

}  // namespace kiln::gradient
