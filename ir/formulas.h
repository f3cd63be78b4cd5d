// Arithmetic on sizes, compiled to the straight-line steps of ir/size_checks.h.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ir/expr.h"
#include "ir/size_checks.h"

namespace kiln::ir {

/// Whether `expr` has only constants, sizes and integer arithmetic; or, for the second, indices
/// too. Without a cast, all of it is i64.
bool is_size_arithmetic(const Expr& expr);
bool is_index_arithmetic(const Expr& expr);

/// The step's operation for `op`, which is integer arithmetic.
KilnOperation operation_of(Op op);

/// A value that depends only on the sizes. Two that compare equal have the same value.
struct Formula {
  enum class Kind : std::uint8_t { constant, size, step };

  Kind kind = Kind::constant;
  /// The constant, or the number of the size or of the step.
  std::int64_t value = 0;

  static Formula of(std::int64_t constant) { return {Kind::constant, constant}; }
  [[nodiscard]] bool is_constant() const { return kind == Kind::constant; }
  bool operator==(const Formula&) const = default;
};

/// An extent that overflows is an error, but a position wraps around like any other i64.
enum class Overflow : std::uint8_t { detect, wrap };

/// A growing list of steps, with constants folded and no step twice.
class Formulas {
 public:
  /// `fixed` is empty, or has a value for each size that is a constant.
  explicit Formulas(std::span<const std::optional<std::int64_t>> fixed = {})
      : fixed_(fixed.begin(), fixed.end()) {}

  /// `expr` is arithmetic on sizes.
  Formula of(const Expr& expr);

  /// A unary operation takes its operand twice.
  Formula apply(KilnOperation operation, Formula a, Formula b,
                Overflow overflow = Overflow::detect);

  /// The number of the step that computes it.
  std::int64_t step(Formula formula);
  std::int64_t step(const Expr& expr) { return step(of(expr)); }

  [[nodiscard]] const std::vector<KilnStep>& steps() const { return steps_; }

 private:
  std::int64_t find_or_add(const KilnStep& step);
  std::int64_t& slot_of(const KilnStep& step);

  std::vector<std::optional<std::int64_t>> fixed_;
  std::vector<KilnStep> steps_;
  /// An open-addressed hash table of the steps' numbers, with -1 for a free slot. Loading a kernel
  /// fills it, so it does not allocate for each step.
  std::vector<std::int64_t> slots_;
};

}  // namespace kiln::ir
