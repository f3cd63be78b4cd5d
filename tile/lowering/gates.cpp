#include "tile/lowering/gates.h"

#include "ir/algebra/simplify.h"
#include "ir/program.h"

namespace kiln::lowering {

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

Expr unless(const Expr& gate) { return ir::integer(1) - gate; }

Expr both_gates(const Expr& a, const Expr& b) {
  if (const auto known = as_integer(a)) return *known != 0 ? b : a;
  if (const auto known = as_integer(b)) return *known != 0 ? a : b;
  return min(a, b);
}

}  // namespace kiln::lowering
