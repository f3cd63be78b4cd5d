#include "dsl/operations/reducing.h"

namespace kiln::shapes {

Reducing::Reducing(const LibraryCall& call, const Tensor& x, const AxisList& axes, bool keepdims)
    : all(indices_for(x.shape())) {
  std::vector<bool> chosen(all.size(), !axes.list);
  for (const int axis : axes.list.value_or(std::vector<int>())) {
    const std::size_t n = axis_number(call, x, axis);
    if (chosen[n]) call.refuse("axis {} is listed twice", n);
    chosen[n] = true;
  }
  Shape extents;
  for (std::size_t n = 0; n < all.size(); ++n) {
    (chosen[n] ? bound : kept).push_back(all[n]);
    if (chosen[n]) extents.push_back(all[n].extent());
    if (chosen[n] && keepdims) kept.emplace_back(fmt::format("one{}", n), 1);
  }
  if (bound.empty()) bound.emplace_back("one", 1);  // a scalar is its own only element
  element = x(position_of(all));
  count = element_count(extents);
}

Expr Reducing::mean(const Expr& value) const { return float_sum(bound, value) / count; }

Expr float_sum(const IndexList& over, const Expr& value) {
  // A sum of narrower integers is exact, but one of 64-bit ones could wrap.
  const DType type = value.type();
  if (type == i64 || type == u64) return sum(over, cast(f64, value));
  return type == i32 || type == u32 ? cast(f64, sum(over, value)) : as_weak_float(sum(over, value));
}

Tensor centred(const LibraryCall& call, const Tensor& x, const AxisList& axes) {
  const Reducing over(call, x, axes);
  return define(over.all, over.element - over.stored(over.mean(over.element)));
}

}  // namespace kiln::shapes
