// The pass over the positions of scatters in place that comes before their first write.
#pragma once

#include <set>

#include "schedules/lowering/leaves.h"

namespace kiln::schedules {

class ScatterChecks {
 public:
  ScatterChecks(const Layout& layout, Storage& storage);

  /// Call it for each group in turn. If its root is a scatter in place, this adds to `block` the
  /// checks of every such scatter whose positions are known by now, so that one that fails keeps
  /// the others from writing too. Gives the condition on which the root may write.
  Expr check_before(int root, tile::Block& block);

 private:
  [[nodiscard]] bool is_computed(std::span<const Expr> roots, int scatter, int root) const;
  void check(int scatter, std::span<const Expr> roots, const std::string& name, tile::Block& block);

  const Layout& layout_;
  Storage& storage_;
  Leaves leaves_;
  std::vector<int> place_in_sequence_;
  std::set<int> unchecked_;
  /// Whether a check has failed. There is none while nothing can have.
  std::optional<View> failed_;
};

}  // namespace kiln::schedules
