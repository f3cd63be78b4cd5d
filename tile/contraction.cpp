#include "tile/contraction.h"

#include <algorithm>
#include <vector>

#include "graph/guarded_products.h"
#include "ir/algebra/build.h"
#include "support/fail.h"

namespace kiln::tile {
namespace {

using graph::Tensorization;
using Family = targets::MatrixInstruction::Family;

void verify_axes(const Compute& compute, const Tensorization& chosen) {
  const auto is = [&](int axis, Role role) {
    return axis >= 0 && axis < std::ssize(compute.axes) && compute.axes[axis].role == role;
  };
  expect(is(chosen.row, Role::free) && is(chosen.column, Role::free) &&
             is(chosen.inner, Role::reduce) && chosen.row != chosen.column &&
             chosen.column == compute.vector_axis && chosen.inner == compute.order.back(),
         "a contraction's axes are not a row, the vector axis and the innermost reduced one");
  std::vector<int> tile(compute.axes.size(), 1);
  for (int axis = 0; axis < std::ssize(tile); ++axis) {
    if (is(axis, Role::free)) tile[axis] = compute.axes[axis].tile;
  }
  expect(fits(chosen, tile) && (!chosen.is_on(Family::wgmma) || fits(chosen.on_warps(), tile)),
         "a tile does not fit its matrix instruction");
}

void verify_for_amx(const Compute& compute, const Tensorization& chosen, const Factors& factors) {
  bool is_plain = compute.lanes == chosen.instruction->shape.n;
  for (int axis = 0; axis < std::ssize(compute.axes); ++axis) {
    is_plain &= axis == chosen.row || axis == chosen.column || compute.axes[axis].tile == 1;
    is_plain &= axis == chosen.inner || compute.axes[axis].role == Role::free ||
                compute.axes[axis].unroll == 1;
  }
  expect(is_plain, "a tile for the matrix unit is not rows of whole vectors alone");

  const auto is_load = [](const Expr& e) { return e->op == ir::Op::load && is_true(e[0]); };
  expect(is_load(factors.left) && is_load(factors.right),
         "a factor for the matrix unit is not a plain load");
  const std::vector<Expr>& operands = factors.left->operands;
  bool is_matrix = operands.size() > 1;
  for (std::size_t n = 1; n < operands.size(); ++n) {
    is_matrix &= slope(operands[n], compute.first_index + chosen.row).has_value() &&
                 slope(operands[n], compute.first_index + chosen.inner) ==
                     ir::integer(n + 1 == operands.size() ? 1 : 0);
  }
  expect(is_matrix, "the left factor does not lie in rows that the matrix unit can load");
}

}  // namespace

Factors factors_of(const Compute& compute) {
  Reduction plain = compute.reduction;
  for (graph::Component& sum : plain.components) sum.element = graph::unguarded(sum.element);
  const auto term = graph::summed_product(plain);
  if (!compute.contraction || !term) internal_error("a contraction is not a sum of products");
  const targets::MatrixInstruction& instruction = *compute.contraction->instruction;
  const graph::Product product = compute.contraction->is_swapped ? term->swapped() : *term;
  expect(graph::can_run(instruction, product), "a matrix instruction cannot take its factors");
  return {as_operand(product.left, instruction.left), as_operand(product.right, instruction.right)};
}

void verify_contraction(const Compute& compute) {
  if (!compute.contraction) return;
  const Tensorization& chosen = *compute.contraction;
  expect(chosen.instruction != nullptr && !chosen.is_on(Family::dot),
         "a contraction has no instruction that takes a tile");
  const Factors factors = factors_of(compute);
  verify_axes(compute, chosen);
  expect(!uses(factors.left, compute.first_index + chosen.column) &&
             !uses(factors.right, compute.first_index + chosen.row),
         "a factor moves with the other's side of the tile");
  if (chosen.is_on(Family::amx)) verify_for_amx(compute, chosen, factors);
}

}  // namespace kiln::tile
