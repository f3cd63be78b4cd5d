// A layer is a product with constant weights and many rows, whose vectors will run along a column
// of the weights. A fusion group has its blocks before its tiles, and this says what blocks of some
// shape will cost those tiles.
#pragma once

#include <optional>

#include "planner/group.h"

namespace kiln::planner::cpu {

struct Layer {
  int stage;
  int column;
  /// The axes that the weights lack, innermost first.
  std::vector<int> rows;
  double weight_bytes;
};

std::optional<Layer> find_layer(const Group& group, int number);

/// The factor on the layer's arithmetic, in a `block` of the group's root.
double slowdown_of(const Layer& layer, const Group& group, const Widths& block);

}  // namespace kiln::planner::cpu
