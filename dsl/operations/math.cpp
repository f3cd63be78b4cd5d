// Elementwise operations and reductions of whole tensors.

#include "dsl/operations/reducing.h"
#include "support/types.h"

namespace kiln {
namespace {

using namespace shapes;

Tensor reduce_with(std::string_view name, Expr (*reduction)(const Indices&, const Operand&),
                   const Tensor& x, const ReduceOptions& options, Location where) {
  const LibraryCall call(name, where);
  const Reducing axes(call, x, options.axis, options.keepdims);
  return call.result(define(axes.kept, reduction(axes.bound, axes.element)));
}

// An extreme is one of the elements, so it keeps their type. That of no elements is the type's own
// limit, not that of the type in which they were compared.
Expr greatest(const Indices& over, const Operand& x) {
  const DType type = x.value.type();
  if (type == arithmetic_type(type)) return max_over(over, x);
  return cast(type,
              is_float(type) ? max_over(over, x) : max(max_over(over, x), lowest_value(type)));
}

Expr least(const Indices& over, const Operand& x) {
  const DType type = x.value.type();
  if (type == arithmetic_type(type)) return min_over(over, x);
  return cast(type,
              is_float(type) ? min_over(over, x) : min(min_over(over, x), highest_value(type)));
}

}  // namespace

Tensor elementwise(std::string_view name, const std::vector<TensorOperand>& operands,
                   const ElementFunction& function, Location where) {
  const LibraryCall call(name, where);
  if (!function) call.refuse("the function is empty");
  Shape shape;
  for (const TensorOperand& operand : operands) {
    const Tensor* tensor = std::get_if<Tensor>(&operand.value);
    if (tensor == nullptr) continue;
    const Shape own = tensor->shape();
    const Shape before = shape;
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    for (std::size_t n = 0; n < own.size(); ++n) {
      Expr& extent = shape[shape.size() - own.size() + n];
      const std::optional<Expr> common = broadcast(extent, own[n]);
      if (!common) {
        const char* way_out =
            constant(extent) && constant(own[n])
                ? ""
                : ". If they are equal at every call, `require` what makes them so";
        call.refuse("{} does not broadcast with {}: {} is not {}{}", describe(*tensor),
                    describe(before), describe(own[n]), describe(extent), way_out);
      }
      extent = *common;
    }
  }
  const IndexList indices = indices_for(shape);
  Tuple elements;
  for (const TensorOperand& operand : operands) {
    const Tensor* tensor = std::get_if<Tensor>(&operand.value);
    elements.push_back(tensor != nullptr ? broadcast_read(*tensor, position_of(indices))
                                         : std::get<Expr>(operand.value));
  }
  return call.result(define(indices, function(elements)));
}

Tensor cast(DType type, const Tensor& x, Location where) {
  return elementwise("cast", {x}, [&](const Tuple& e) { return cast(type, e[0]); }, where);
}

Tensor bitcast(DType type, const Tensor& x, Location where) {
  return elementwise("bitcast", {x}, [&](const Tuple& e) { return bitcast(type, e[0]); }, where);
}

Tensor sum(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("sum", sum, x, options, where);
}
Tensor prod(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("prod", prod, x, options, where);
}
Tensor amax(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("amax", greatest, x, options, where);
}
Tensor amin(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("amin", least, x, options, where);
}
Tensor any(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("any", any, x, options, where);
}
Tensor all(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("all", all, x, options, where);
}
Tensor argmax(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("argmax", argmax, x, options, where);
}
Tensor argmin(const Tensor& x, const ReduceOptions& options, Location where) {
  return reduce_with("argmin", argmin, x, options, where);
}

Tensor mean(const Tensor& x, const ReduceOptions& options, Location where) {
  const LibraryCall call("mean", where);
  const Reducing axes(call, x, options.axis, options.keepdims);
  return call.result(define(axes.kept, axes.mean(axes.element)));
}

Tensor var(const Tensor& x, const VarianceOptions& options, Location where) {
  const LibraryCall call("var", where);
  const Reducing axes(call, centred(call, x, options.axis), options.axis, options.keepdims);
  const Expr divisor = options.ddof == 0 ? axes.count : max(axes.count - options.ddof, 0);
  return call.result(define(axes.kept, sum(axes.bound, axes.element * axes.element) / divisor));
}

Tensor cumsum(const Tensor& x, const AlongOptions& options, Location where) {
  const LibraryCall call("cumsum", where);
  const IndexList indices = indices_for(x.shape());
  const Index& along = indices[axis_number(call, x, options.axis)];
  return call.result(define(indices, cumsum(along, x(position_of(indices)))));
}

}  // namespace kiln
