#include "planner/cpu/packed_lanes.h"

#include <algorithm>
#include <vector>

#include "graph/combiners.h"
#include "graph/tensorization.h"
#include "ir/algebra/build.h"
#include "ir/algebra/simplify.h"

namespace kiln::planner::cpu {
namespace {

using targets::MatrixInstruction;

// An axis that is known to be shorter would gain little, and be mostly its odd end.
constexpr std::int64_t kFewestTerms = 8;

// A lane is cheap to pack if that is done once for many products, or of neighbours in memory.
bool is_cheap_to_pack(const Stage& stage, const Expr& factor) {
  const int last = stage.axis_count() - 1;
  if (!uses(factor, last)) return false;
  for (int axis = 0; axis < stage.rank(); ++axis) {
    if (!uses(factor, axis) && as_integer(stage.axes[axis].extent) != 1) return true;
  }
  return factor->op == Op::cast && factor[0]->op == Op::read &&
         slope(factor[0]->operands.back(), last) == ir::integer(1);
}

bool fits(const Expr& factor, DType type) { return ir::rough_range(factor).fits(type); }

bool can_pack(const Stage& stage, int n, const MatrixInstruction& dot) {
  const Component& component = stage.reduction.components[n];
  const auto product = graph::product_in(component.element);
  if (!product || product->packing != 1 || product->type != dot.accumulator ||
      !graph::merges_by(Op::add, stage.reduction, n))
    return false;
  const auto is_suited = [&](const Expr& factor) {
    return (fits(factor, dot.left) || fits(factor, dot.right)) && is_cheap_to_pack(stage, factor);
  };
  // A run of a wide sum must not overflow, though each of its steps now takes several terms.
  const auto [low, high] = ir::rough_range(component.element);
  const auto run = static_cast<double>(dot.packing * graph::kRunLength);
  return is_suited(product->left.value) && is_suited(product->right.value) &&
         (component.merge->type == i32 || ir::RoughRange{run * low, run * high}.fits(i32));
}

bool is_worth_packing(const Stage& stage, const MatrixInstruction& dot) {
  if (!stage.is_live() || stage.axis_count() == stage.rank() ||
      as_integer(stage.axes.back().extent).value_or(kFewestTerms) < kFewestTerms)
    return false;
  for (int n = 0; n < std::ssize(stage.reduction.components); ++n) {
    if (!can_pack(stage, n, dot)) return false;
  }
  return true;
}

// How many terms go into a lane for the best dot product that suits the stage, or 1.
int choose_packing(const Stage& stage, const Machine& machine) {
  for (const MatrixInstruction& row : targets::matrix_instructions()) {
    if (row.family == MatrixInstruction::Family::dot && is_worth_packing(stage, row) &&
        is_available(row, machine))
      return row.packing;
  }
  return 1;
}

// The factor at `terms` neighbouring places along the last axis, with zeros past its end.
Expr packed(const Stage& stage, const Expr& factor, int terms) {
  const int axis = stage.axis_count() - 1;
  std::vector<Expr> parts;
  for (int n = 0; n < terms; ++n) {
    const Expr place = ir::index(axis) * terms + n;
    const Expr part = substitute(factor, axis, place);
    parts.push_back(
        n == 0 ? part : where(less(place, stage.axes[axis].extent), part, ir::integer(0, i32)));
  }
  return ir::make(Op::pack_lanes, i32, parts);
}

Expr dot_of_bytes(const Stage& stage, Expr a, Expr b) {
  const auto dot = [](const Expr& unsigned_bytes, const Expr& signed_bytes) {
    return ir::make(Op::dot, i32, {unsigned_bytes, signed_bytes}, 4);
  };
  if (fits(a, i8) && fits(b, u8)) std::swap(a, b);
  if (fits(a, u8) && fits(b, i8)) return dot(packed(stage, a, 4), packed(stage, b, 4));

  // Flipping its top bit moves a's zero point by 128, and the compensation for that follows b. A
  // tile has fewer vectors than rows, and they are most often along this axis.
  if (stage.rank() > 0 && !uses(b, stage.rank() - 1)) std::swap(a, b);
  const Expr top_bits = ir::integer(static_cast<std::int32_t>(0x80808080), i32);
  const Expr moved = ir::make(Op::bit_xor, i32, {packed(stage, a, 4), top_bits});
  const Expr kept = packed(stage, b, 4);
  const auto by_kept = [&](const Expr& other) {
    return fits(b, i8) ? dot(other, kept) : dot(kept, other);
  };
  return ir::make(Op::sub, i32, {by_kept(moved), by_kept(top_bits)});
}

}  // namespace

Graph pack_lanes(Graph graph, const Machine& machine) {
  for (Stage& stage : graph.stages) {
    const int terms = choose_packing(stage, machine);
    if (terms == 1) continue;
    for (Component& component : stage.reduction.components) {
      const Expr a = component.element[0];
      const Expr b = component.element[1];
      component.element =
          terms == 4 ? dot_of_bytes(stage, a, b)
                     : ir::make(Op::dot, i32, {packed(stage, a, 2), packed(stage, b, 2)}, 2);
    }
    stage.axes.back().extent = ir::simplify(ceil_div(stage.axes.back().extent, terms));
    stage.simplify();
  }
  return graph;
}

}  // namespace kiln::planner::cpu
