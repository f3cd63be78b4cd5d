// Tensors that are made from no others.

#include "dsl/operations/shapes.h"
#include "ir/program.h"

namespace kiln {

using namespace shapes;

Tensor arange(const Expr& stop, Location where) { return arange(0, stop, 1, where); }

Tensor arange(const Expr& start, const Expr& stop, std::int64_t step, Location where) {
  const LibraryCall call("arange", where);
  if (step == 0 || step > ir::kMaxExtent || step < -ir::kMaxExtent)
    call.refuse("the step is {}, but must not be 0, or beyond {}", step, ir::kMaxExtent);
  const std::int64_t stride = std::abs(step);
  const Expr distance = step > 0 ? stop - start : start - stop;
  const IndexList indices = indices_for({simplified((distance + (stride - 1)) / stride)});
  Expr value = indices[0];
  if (step != 1) value = step * value;
  if (!is_literal_zero(start)) value = value + start;
  return call.result(define(indices, value));
}

Tensor full(const Shape& shape, const Expr& value, Location where) {
  const LibraryCall call("full", where);
  return call.result(define(indices_for(shape), value));
}

}  // namespace kiln
