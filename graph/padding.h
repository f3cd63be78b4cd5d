// The taps of a window that fall on a convolution's zero padding, and so may be skipped.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace kiln::graph {

/// The most taps along one axis of a window. unmasked_range() trims the axes that are longer.
inline constexpr std::int64_t kWidestWindow = 11;

/// For a reduced axis of a window: the taps that fall inside the image, in terms of the stage's
/// free axes. Nothing unless those are so short that much of the image is its border.
std::optional<ir::Range> taps_inside(const Graph& graph, const Stage& stage, int axis);

}  // namespace kiln::graph
