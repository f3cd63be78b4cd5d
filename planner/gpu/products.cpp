#include "planner/gpu/products.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/stepped_sums.h"
#include "ir/algebra/affine.h"
#include "ir/algebra/build.h"
#include "support/types.h"
#include "targets/gpu_costs.h"

namespace kiln::planner::gpu {
namespace {

constexpr const targets::GpuCosts& kCosts = targets::kGpuCosts;

// A shorter axis does not fill one step of a tensor core.
constexpr std::int64_t kLeastDepth = 16;

// The last reduced axis, unless it is short and the terms may be taken in any order.
int inner_axis(const Stage& stage, std::span<const std::int64_t> extents) {
  const int last = stage.axis_count() - 1;
  if (extents[last] >= kLeastDepth || !graph::merges_by(Op::add, stage.reduction, 0) ||
      stage.reduction.components.size() > 1)
    return last;
  return static_cast<int>(std::max_element(extents.begin() + stage.rank(), extents.end()) -
                          extents.begin());
}

bool is_heavy(const Stage& stage) {
  double terms = 1;
  for (const Axis& axis : std::span(stage.axes).subspan(stage.rank()))
    terms *= ir::rough_range(axis.extent).high;
  return terms > graph::kLongRun || stage.reduction.components.size() > 1 ||
         size_of(stage.reduction.components[0].step->type) > size_of(f32);
}

const MatrixInstruction* find_mma(const Reduction& reduction, const Machine& machine) {
  const auto product = graph::summed_product(reduction);
  return product ? graph::find_instruction(machine, MatrixInstruction::Family::mma, *product)
                 : nullptr;
}

// However few its rows, its columns or its terms are.
std::optional<Product> on_tensor_cores(const Stage& stage, const MatrixInstruction& mma) {
  using graph::AxisKind;
  const graph::Contraction contraction = graph::find_contraction(stage).value();
  for (int column = stage.rank() - 1; column >= 0; --column) {
    const std::vector<AxisKind> axes = contraction.with_column(column).axes;
    for (int row = stage.rank() - 1; row >= 0 && axes[column] != AxisKind::batch; --row) {
      if (row == column || (axes[row] != AxisKind::row && axes[row] != AxisKind::broadcast))
        continue;
      return Product{{row},           column, stage.rank(),
                     is_heavy(stage), &mma,   counterpart(mma, MatrixInstruction::Family::wgmma)};
    }
  }
  return std::nullopt;
}

std::optional<Product> as_large_product(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  if (stage.axis_count() == stage.rank() ||
      (stage.reduction.ordered && !graph::is_sum(stage.reduction, 0)) || group.nest(number).online)
    return std::nullopt;
  const Widths& extents = group.extents(number);
  const int inner = inner_axis(stage, extents);
  if (extents[inner] < kCosts.product.least_reuse) return std::nullopt;
  const std::vector<Expr> reads = reads_in(stage.elements());
  const std::int64_t least_rows = group.stage(group.root()).running_max >= 0
                                      ? kCosts.online.most_streamed_rows + 1
                                      : kCosts.product.least_reuse;
  for (int column = stage.rank() - 1; column >= 0; --column) {
    Product product{{}, column, inner, is_heavy(stage)};
    std::int64_t rows = 1;
    for (int row = stage.rank() - 1; row >= 0; --row) {
      if (extents[row] == 1 || !graph::has_outer_product(reads, row, column, inner)) continue;
      product.rows.push_back(row);
      rows = std::min(rows * std::min(extents[row], least_rows), least_rows);
    }
    if (rows < least_rows || extents[column] < least_rows) continue;
    const auto contraction = graph::find_contraction(stage);
    const auto is_side = [&](int axis) {
      const graph::AxisKind kind = contraction->axes[axis];
      return kind == graph::AxisKind::row || kind == graph::AxisKind::column;
    };
    if (contraction && is_side(column) && is_side(product.rows[0]))
      product.mma = find_mma(stage.reduction, group.machine());
    if (product.mma != nullptr)
      product.wgmma = counterpart(*product.mma, MatrixInstruction::Family::wgmma);
    return product;
  }
  return std::nullopt;
}

}  // namespace

const MatrixInstruction* required_instruction(const Stage& stage, const Machine& machine) {
  return graph::is_stepped(stage.reduction) ? find_mma(stage.reduction, machine) : nullptr;
}

std::optional<Product> as_product(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  std::optional<Product> product = as_large_product(group, number);
  const MatrixInstruction* mma = required_instruction(stage, group.machine());
  return mma == nullptr || (product && product->mma != nullptr) ? product
                                                                : on_tensor_cores(stage, *mma);
}

}  // namespace kiln::planner::gpu
