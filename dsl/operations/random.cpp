// Whole tensors of random numbers.

#include <kiln/random.h>

#include "dsl/operations/shapes.h"
#include "support/types.h"

namespace kiln {
namespace {

using namespace shapes;

using Draw = Expr (*)(DType, const Operand&, const Operand&, const Operand&);

Expr scalar_of(const LibraryCall& call, const TensorOperand& operand, std::string_view role) {
  const Tensor* tensor = std::get_if<Tensor>(&operand.value);
  if (tensor == nullptr) return std::get<Expr>(operand.value);
  if (tensor->rank() != 0)
    call.refuse("the {} must be a scalar, but is {}", role, describe(*tensor));
  return (*tensor)();
}

// The element's counter is its position in row-major order.
Expr number_at(const LibraryCall& call, const IndexList& indices, Draw draw, DType type,
               const TensorOperand& seed, const TensorOperand& stream) {
  Expr counter = indices.empty() ? Expr(0) : Expr(indices.front());
  for (std::size_t n = 1; n < indices.size(); ++n)
    counter = counter * indices[n].extent() + indices[n];
  return draw(type, scalar_of(call, seed, "seed"), counter, scalar_of(call, stream, "stream"));
}

Tensor drawn(std::string_view name, Draw draw, DType type, const Shape& shape,
             const TensorOperand& seed, const TensorOperand& stream) {
  const LibraryCall call(name, seed.where);
  const IndexList indices = indices_for(shape);
  return call.result(define(indices, number_at(call, indices, draw, type, seed, stream)));
}

}  // namespace

Tensor random_bits(const Shape& shape, const TensorOperand& seed,
                   const RandomBitsOptions& options) {
  return drawn("random_bits", random_bits, options.type, shape, seed, options.stream);
}

Tensor random_uniform(const Shape& shape, const TensorOperand& seed, const RandomOptions& options) {
  return drawn("random_uniform", random_uniform, options.type, shape, seed, options.stream);
}

Tensor random_normal(const Shape& shape, const TensorOperand& seed, const RandomOptions& options) {
  return drawn("random_normal", random_normal, options.type, shape, seed, options.stream);
}

Tensor dropout(const Tensor& x, double p, const TensorOperand& seed,
               const DropoutOptions& options) {
  const LibraryCall call("dropout", seed.where);
  if (!(p >= 0 && p <= 1)) call.refuse("the probability is {}, but must be from 0 to 1", p);
  if (!is_float(x.type())) call.refuse("{} is not a tensor of floats", describe(x));
  const IndexList indices = indices_for(x.shape());
  const Expr is_kept = number_at(call, indices, random_uniform, f32, seed, options.stream) >= p;
  const Expr value = where(is_kept, x(position_of(indices)) * (p < 1 ? 1 / (1 - p) : 0), 0);
  return call.result(define(indices, value.type() == x.type() ? value : cast(x.type(), value)));
}

}  // namespace kiln
