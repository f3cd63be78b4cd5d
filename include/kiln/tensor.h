/// @file
/// Tensors: a program's inputs, and the arrays that it defines from them.
#pragma once

#include <kiln/dtype.h>
#include <kiln/expr.h>
#include <kiln/visibility.h>

#include <concepts>
#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace kiln {

namespace ast {
struct Tensor;
}

/// One extent for each dimension, each integer arithmetic on sizes: `{M, K / 2, 3}`.
using Shape = std::vector<Expr>;

class Element;

/// A handle to a tensor, which is defined once and can be read after that. Copies of a handle are
/// the same tensor. It holds no data.
///
///     Tensor C("C");
///     C(i, j) = sum(k, A(i, k) * B(k, j));
class KILN_API Tensor {
 public:
  /// A tensor that is yet to be defined, with a default name.
  Tensor();
  /// A tensor that is yet to be defined. Names need not differ: a Program numbers the later ones.
  explicit Tensor(std::string name, Location where = Location::current());

  /// The element at a position, to read it or to define the tensor.
  template <std::convertible_to<Expr>... Rest>
  Element operator()(const Operand& first, const Rest&... rest) const;
  /// The one element of a tensor of rank 0.
  Element operator()(Location where = Location::current()) const;
  /// The element at a position that is a vector, for code that serves any rank.
  Element operator()(std::vector<Expr> position, Location where = Location::current()) const;

  /// The name that schedules, errors and the text form call it by.
  [[nodiscard]] const std::string& name() const;
  /// Renames this tensor, and returns it: `Tensor H = matmul(X, W).named("H");`. Programs that
  /// already exist keep the old name.
  Tensor named(std::string name, Location where = Location::current()) const;

  /// The element type. The tensor must be defined.
  [[nodiscard]] DType type(Location where = Location::current()) const;
  /// The number of dimensions. The tensor must be defined.
  [[nodiscard]] int rank(Location where = Location::current()) const;
  /// The extent of each dimension. The tensor must be defined.
  [[nodiscard]] Shape shape(Location where = Location::current()) const;

 private:
  friend struct ast::Handles;
  explicit Tensor(std::shared_ptr<ast::Tensor> tensor) : tensor_(std::move(tensor)) {}

  std::shared_ptr<ast::Tensor> tensor_;
};

/// `X(i, j)`: a read where an Expr is wanted, and the definition of X on the left of `=`.
class KILN_API Element {
 public:
  /// Refers to the same position of the same tensor.
  Element(const Element&) = default;
  /// Does nothing to the tensor.
  ~Element() = default;

  /// Reads the element.
  operator Expr() const;

  /// Defines the tensor. The position must be distinct indices, whose extents become its shape.
  void operator=(const Operand& value) &&;
  /// Defines the tensor as a copy of another's elements, as in `C(i) = D(i)`. The implicit
  /// assignment would do nothing there.
  void operator=(const Element& value) &&;

 private:
  friend class Tensor;
  Element(Tensor tensor, std::vector<Expr> position, Location where)
      : tensor_(std::move(tensor)), position_(std::move(position)), where_(where) {}

  Tensor tensor_;
  std::vector<Expr> position_;
  Location where_;
};

template <std::convertible_to<Expr>... Rest>
Element Tensor::operator()(const Operand& first, const Rest&... rest) const {
  return {*this, {first.value, static_cast<Expr>(rest)...}, first.where};
}

/// Declares an input, which is an argument of each call.
KILN_API Tensor input(std::string name, DType type, const Shape& shape,
                      Location where = Location::current());

/// Declares an input that is bound once, such as weights, so that a kernel can pack it ahead of its
/// calls.
KILN_API Tensor constant_input(std::string name, DType type, const Shape& shape,
                               Location where = Location::current());

/// A copy of `base` with `value` written at `position`, for all values of the indices that the two
/// mention. Where several writes meet, one of them wins.
KILN_API Tensor scatter(const Tensor& base, const std::vector<Expr>& position,
                        const Operand& value);
/// Like scatter(), but adds each value to the element, as a histogram does.
KILN_API Tensor scatter_add(const Tensor& base, const std::vector<Expr>& position,
                            const Operand& value);
/// Like scatter(), but keeps the greatest of the element and the values.
KILN_API Tensor scatter_max(const Tensor& base, const std::vector<Expr>& position,
                            const Operand& value);
/// Like scatter(), but keeps the least of the element and the values.
KILN_API Tensor scatter_min(const Tensor& base, const std::vector<Expr>& position,
                            const Operand& value);

}  // namespace kiln
