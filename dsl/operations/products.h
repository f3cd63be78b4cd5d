// Products that leave some terms out.
#pragma once

#include <functional>

#include "dsl/operations/shapes.h"

namespace kiln::shapes {

/// Whether the terms at one position of a product's first operand count.
using Guard = std::function<Expr(const Position&)>;

/// The einsum of `a` and `b`, in which a term that `guard` rules out is 0 whatever its factors are.
Tensor guarded_product(const LibraryCall& call, std::string_view subscripts, const Tensor& a,
                       const Tensor& b, const Guard& guard);

}  // namespace kiln::shapes
