#include "codegen/cuda/plan/clusters.h"

#include <algorithm>

#include "codegen/cuda/plan/kernel_plan.h"
#include "ir/algebra/build.h"
#include "ir/algebra/simplify.h"

namespace kiln::cuda::codegen {
namespace {

// Each share must start where the swizzle's pattern does.
constexpr std::int64_t kPatternElements = 8 * kPanelWidth;

// Divides the box's outermost side among the blocks, if they all copy the same box.
bool share(TmaBox& box, int index, int blocks) {
  if (std::ranges::any_of(box.corner, [&](const Expr& place) { return uses(place, index); }) ||
      box.panel_elements % (blocks * kPatternElements) != 0)
    return false;
  std::size_t outermost = box.map.dimensions.size() - 1;
  while (box.map.dimensions[outermost].box == 1) --outermost;
  int& side = box.map.dimensions[outermost].box;
  if (side % blocks != 0) return false;
  side /= blocks;
  box.multicast = outermost;
  return true;
}

}  // namespace

std::string form_clusters(KernelPlan& plan) {
  const std::vector<tile::Loop>& grid = plan.kernel->grid;
  const auto asks = std::ranges::find_if(grid, [](auto& loop) { return loop.cluster > 1; });
  if (asks == grid.end()) return "";
  if (as_integer(ir::simplify(asks->count % asks->cluster)) != 0)
    return "the blocks along its axis may not fill whole clusters";
  bool keeps_step = true;
  tile::for_each_statement(plan.kernel->body, [&](const tile::Statement& statement) {
    if (const auto* loop = std::get_if<tile::Loop>(&statement))
      keeps_step &= !uses(loop->count, asks->index);
  });
  if (!keeps_step) return "its blocks would not take the same number of trips";

  bool shares = false;
  for (TmaPipeline& pipeline : plan.tma_pipelines) {
    for (TmaBox& box : pipeline.boxes) shares |= share(box, asks->index, asks->cluster);
  }
  if (!shares) return "its blocks have no box in common that they can divide";
  plan.cluster = {static_cast<std::size_t>(asks - grid.begin()), asks->cluster};
  return "";
}

}  // namespace kiln::cuda::codegen
