#include "planner/loop_nest.h"

#include <algorithm>

namespace kiln::planner {

std::vector<BlockLoop> LoopNest::loops() const {
  std::vector<BlockLoop> all;
  if (split_axis >= 0) all.push_back({split_axis, kSplitLevel, parts, true});
  const auto is_parallel = [&](int axis) {
    return std::ranges::find(parallel, axis) != parallel.end();
  };
  for (const int axis : order) {
    if (is_parallel(axis)) all.push_back({axis, 0, blocks[axis][0], true});
  }
  int levels = 0;
  for (const auto& sizes : blocks) levels = std::max(levels, static_cast<int>(sizes.size()));
  for (int level = 0; level < levels; ++level) {
    for (const int axis : order) {
      if (level >= std::ssize(blocks[axis]) || (level == 0 && is_parallel(axis))) continue;
      all.push_back({axis, level, blocks[axis][level], false});
    }
  }
  return all;
}

int LoopNest::depth_inside(int axis, int level) const {
  const std::vector<BlockLoop> all = loops();
  const auto loop =
      std::ranges::find_if(all, [&](auto& l) { return l.axis == axis && l.level == level; });
  return std::max(static_cast<int>(loop - all.begin()) + 1, parallel_depth());
}

int LoopNest::innermost_reduced_axis(int rank) const {
  int innermost = -1;
  for (const int axis : order) innermost = axis < rank ? innermost : axis;
  return innermost;
}

int LoopNest::inner_dimension(int rank) const {
  const bool follows_vectors = is_local() || is_copy;
  return follows_vectors && vector_axis >= 0 && vector_axis < rank ? vector_axis : rank - 1;
}

}  // namespace kiln::planner
