#include "schedules/names.h"

#include <algorithm>

namespace kiln::schedules {

void for_each_name(StageDirectives& said, const std::function<void(StageName&)>& on_stage,
                   const std::function<void(AxisName&)>& on_axis) {
  on_stage(said.stage);
  if (said.placement && said.placement->kind == Placement::Kind::fused) {
    on_stage(said.placement->consumer);
    if (said.placement->at) on_axis(said.placement->at->axis);
  }
  if (said.split) on_axis(said.split->axis);
  if (said.cluster) on_axis(said.cluster->axis);
  for (Blocks& blocks : said.blocks) on_axis(blocks.axis);
  for (AxisNumber& tile : said.tiles) on_axis(tile.axis);
  for (AxisNumber& unroll : said.unrolls) on_axis(unroll.axis);
  std::ranges::for_each(said.order, on_axis);
  if (said.parallel) std::ranges::for_each(*said.parallel, on_axis);
  if (said.vectorize) std::ranges::for_each(*said.vectorize, on_axis);
  for (Staging& staging : said.stagings) {
    on_stage(staging.tensor);
    if (staging.at) on_axis(staging.at->axis);
    if (staging.along) on_axis(*staging.along);
  }
}

}  // namespace kiln::schedules
