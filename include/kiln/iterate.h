/// @file
/// Loops that carry tensors from step to step. See docs/loops.md.
///
///     Tensor Final = iterate(t, A, [&](const Tensor& U) {
///       Tensor V("V");
///       V(i) = where(i > 0 && i < N - 1, 0.5 * (U(i - 1) + U(i + 1)), U(i));
///       until(max_over(i, abs(V(i) - U(i))) < 1e-6);
///       return V;
///     });
#pragma once

#include <kiln/elementwise.h>
#include <kiln/expr.h>
#include <kiln/tensor.h>
#include <kiln/visibility.h>

#include <functional>
#include <vector>

namespace kiln {

/// Repeats a step for each value of the index `step`, and gives the last value of the tensor that
/// is carried from one step to the next. With no steps, that is `initial`.
///
/// `body` builds the step. It is given the carried tensor, and returns its next value, which has
/// the same shape and type. It may use `step` and any tensor that is already defined. If `initial`
/// is made of literals, it takes the type of the next value, and `body` is called again for that.
KILN_API Tensor iterate(const Index& step, const Tensor& initial,
                        const std::function<Tensor(const Tensor& carried)>& body,
                        Location where = Location::current());

/// The same with several carried tensors. `body` returns a next value for each.
KILN_API std::vector<Tensor> iterate(
    const Index& step, const std::vector<Tensor>& initial,
    const std::function<std::vector<Tensor>(const std::vector<Tensor>& carried)>& body,
    Location where = Location::current());

/// Ends the loop whose body calls this, after the step in which `condition` is true. The condition
/// is a scalar with no free index, or a tensor of rank 0.
KILN_API void until(const TensorOperand& condition);

}  // namespace kiln
