// Arithmetic on sizes and indices in a normal form, to show what holds for all of their values.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "ir/expr.h"

namespace kiln::ir {

/// A sum of integer multiples of products of atoms. An atom is any i64 expression that is not
/// taken apart: a size, an index, a quotient that is not exact, a maximum. Coefficients wrap.
class Polynomial {
 public:
  Polynomial(std::int64_t constant = 0);
  explicit Polynomial(const Expr& expr);

  Polynomial operator+(const Polynomial& other) const;
  Polynomial operator-(const Polynomial& other) const { return *this + other * -1; }
  Polynomial operator*(const Polynomial& other) const;
  bool operator==(const Polynomial&) const = default;

  [[nodiscard]] std::optional<std::int64_t> constant() const;
  /// Whether it plainly is at least 0 for all sizes.
  [[nodiscard]] bool never_negative() const;
  /// The sum of the terms that hold `atom`, each without one factor of it.
  [[nodiscard]] Polynomial coefficient_of(const Expr& atom) const;
  /// The quotient, if the divisor is one term and divides every term of this.
  [[nodiscard]] std::optional<Polynomial> divided_by(const Polynomial& divisor) const;

  [[nodiscard]] Expr to_expr() const;

 private:
  /// Sorted by hash.
  using Product = std::vector<Expr>;
  struct Order {
    bool operator()(const Product& a, const Product& b) const;
  };

  static Polynomial atom(const Expr& expr);
  static Polynomial apply(const Expr& node, const std::vector<Polynomial>& operands);
  void add(const Product& product, std::int64_t coefficient);

  /// No coefficient is 0.
  std::map<Product, std::int64_t, Order> terms_;
};

}  // namespace kiln::ir
