#include "tile/lowering/plain_loops.h"

#include "ir/algebra/simplify.h"

namespace kiln::lowering {

std::vector<Expr> indices_from(int first, int count) {
  std::vector<Expr> indices;
  indices.reserve(count);
  for (int n = 0; n < count; ++n) indices.push_back(ir::index(first + n));
  return indices;
}

tile::Compute plain_loops(std::string name, const Box& box, int rank, int lanes, int depth) {
  tile::Compute compute{std::move(name), depth};
  for (int axis = 0; axis < std::ssize(box); ++axis) {
    compute.axes.push_back({"d" + std::to_string(axis),
                            axis < rank ? graph::Role::free : graph::Role::reduce, box[axis]});
    compute.order.push_back(axis);
  }
  if (rank > 0) {
    compute.vector_axis = rank - 1;
    compute.lanes = compute.axes[rank - 1].tile = lanes;
  }
  return compute;
}

Expr capped_product(std::span<const Expr> extents) {
  const Expr cap = ir::integer(std::int64_t{1} << 31);
  Expr product = ir::integer(1);
  for (const Expr& extent : extents) product = ir::simplify(min(product * min(extent, cap), cap));
  return product;
}

Expr exceeds(const Expr& a, const Expr& b) {
  return ir::simplify(min(max(a - b, ir::integer(0)), ir::integer(1)));
}

Expr gated(const Expr& gate, const Expr& extent) {
  if (const auto known = as_integer(gate)) return *known != 0 ? extent : gate;
  return min(extent, gate * ir::kMaxExtent);
}

}  // namespace kiln::lowering
