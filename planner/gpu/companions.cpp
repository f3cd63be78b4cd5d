#include "planner/gpu/companions.h"

#include <algorithm>
#include <numeric>

#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "planner/companions.h"
#include "planner/gpu/products.h"

namespace kiln::planner::gpu {
namespace {

double count_tiles(const Stage& stage, const LoopNest& nest, const Widths& widths) {
  double count = 1;
  for (int axis = 0; axis < stage.rank(); ++axis)
    count *= static_cast<double>(ir::ceil_div(widths[axis], nest.tile[axis]));
  return count;
}

}  // namespace

double carried_columns(const Group& group) {
  double all = 0;
  for (const int number : group.stages()) {
    const Stage& stage = group.stage(number);
    const LoopNest& nest = group.nest(number);
    const bool is_root = number == group.root();
    if (!is_root && (!is_companion(stage, nest) || crossed_axis(group.graph(), number, nest) >= 0))
      continue;
    double columns = 1;
    for (int axis = 0; axis < stage.rank(); ++axis) {
      if (is_root ? !may_cut(group, axis) : nest.shares[axis] < 0)
        columns *= ir::rough_range(stage.axes[axis].extent).high;
    }
    all += columns;
  }
  return all;
}

LoopNest spread_over_threads(const Group& group, int companion, const Widths& block) {
  LoopNest nest = group.nest(companion);
  const auto product = as_product(group, companion);
  if (!product) return nest;
  const MatrixInstruction* instruction = nullptr;
  for (const MatrixInstruction* each : {product->mma, product->wgmma}) {
    if (each != nullptr && nest.tile[product->inner] == each->tile.terms) instruction = each;
  }
  const Widths widths = group.widths(companion, block);
  const double wanted = count_tiles(group.stage(group.root()), group.nest(group.root()), block);
  const auto halve = [&](int axis, int least) {
    while (group.constraints(companion).tile[axis] == 0 && nest.tile[axis] >= 2 * least &&
           count_tiles(group.stage(companion), nest, widths) < wanted)
      nest.tile[axis] /= 2;
  };
  halve(product->rows[0], instruction != nullptr ? instruction->tile.min_rows : 1);
  halve(product->column, instruction != nullptr ? instruction->tile.min_columns : 1);
  if (nest.vector_axis >= 0) nest.lanes = std::gcd(nest.lanes, nest.tile[nest.vector_axis]);
  return nest;
}

}  // namespace kiln::planner::gpu
