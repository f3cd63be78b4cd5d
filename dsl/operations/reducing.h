// Reducing a tensor over some of its axes.
#pragma once

#include "dsl/operations/shapes.h"

namespace kiln::shapes {

/// A tensor's indices, sorted into those that are reduced and those that are kept.
struct Reducing {
  Reducing(const LibraryCall& call, const Tensor& x, const AxisList& axes, bool keepdims = false);

  /// Over `bound`. It is a float, even of integers.
  [[nodiscard]] Expr mean(const Expr& value) const;
  /// Defines a tensor over `kept`, and reads it.
  [[nodiscard]] Expr stored(const Expr& value) const {
    return define(kept, value)(position_of(kept));
  }

  IndexList all;
  IndexList kept;
  IndexList bound;
  /// The tensor at `all`.
  Expr element = 0;
  Expr count = 1;
};

/// A sum as a float, of the type that as_float() gives its terms.
Expr float_sum(const IndexList& over, const Expr& value);

/// `x` less its mean over `axes`.
Tensor centred(const LibraryCall& call, const Tensor& x, const AxisList& axes);

}  // namespace kiln::shapes
