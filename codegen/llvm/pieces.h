// Cutting a range into full tiles and a ragged edge.
#pragma once

#include <vector>

#include "ir/algebra/facts.h"

namespace kiln::cpu {

/// `count` stretches of `size` elements, one after another from `begin`.
struct Piece {
  ir::Expr begin;
  ir::Expr count;
  int size = 1;
  /// If set, the last vector of a stretch reaches past the end, and this many elements from `begin`
  /// on are valid. Every vector has a valid lane.
  ir::Expr valid;
  /// The count is 0 or 1.
  bool at_most_once = false;
};

/// An edge whose length is known gets a tile of just that length. Otherwise it is covered by
/// smaller tiles: single vectors with a mask where there are `lanes`. If the range is the rows of a
/// reduction, `has_sums`, the edge and the last full tile are shared out evenly.
std::vector<Piece> cut(const ir::Range& range, int tile, int unroll, int lanes, bool has_sums,
                       const ir::Facts& facts);

}  // namespace kiln::cpu
