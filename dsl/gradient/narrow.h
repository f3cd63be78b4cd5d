// Gradients of f16 and bf16 values. They are worked out in f32 and rounded to the value's type.

#pragma once

#include <optional>

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// `gradient`, rounded to the type of its value and widened again.
Expr rounded(DType type, const Expr& gradient);

/// For each stage, the f16 or bf16 that it has, or that all its paths to `outputs` go through. Any
/// other stage has f32.
std::vector<DType> narrowest_types(const Graph& graph, const Numbers& outputs,
                                   const std::vector<Numbers>& readers);

/// The f16 or bf16 to which the gradient of a product is rounded, so that the backward products
/// have factors of one type, as the product itself has. `narrowest` is as above.
std::optional<DType> type_of_factors(const Graph& graph, const Stage& product, DType narrowest);

/// `value` as a `type`, without the detour through f32 that rounded() takes.
Expr narrowed(DType type, const Expr& value);

}  // namespace kiln::gradient
