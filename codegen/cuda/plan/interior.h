// The interior of a loop: the trips whose blocks touch no edge and no mask. Under a causal mask,
// those are the blocks below the diagonal.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "codegen/cuda/plan/computes.h"

namespace kiln::cuda::codegen {

struct Interior {
  /// Within the loop's own. There may be none.
  ir::Range trips;
  /// What computations become there, without the tests that always hold.
  std::map<const tile::Compute*, std::shared_ptr<const tile::Compute>> computes;
};

/// Looks at `computes`, which are in the loop's body. `facts` hold outside the loop. Nothing if no
/// test depends on the trip.
std::optional<Interior> find_interior(const tile::Loop& loop,
                                      std::span<const tile::Compute* const> computes,
                                      const ir::Facts& facts,
                                      const std::function<bool(int buffer)>& is_steady);

/// A computation as it is where `condition` says that its block touches no edge.
struct WholeBlock {
  Expr condition;
  std::shared_ptr<const tile::Compute> compute;
};

WholeBlock whole_block(const tile::Compute& compute, const ir::Facts& facts);

}  // namespace kiln::cuda::codegen
