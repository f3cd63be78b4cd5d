// The pass over the positions of scatters in place that comes before their first write.
#pragma once

#include <set>

#include "tile/lowering/leaves.h"

namespace kiln::lowering {

class ScatterChecks {
 public:
  ScatterChecks(const planner::ScheduledGraph& scheduled, Storage& storage,
                const tile::Module& module);

  /// Call it for each group in turn. If its root is a scatter in place or the base of one, this
  /// adds to `block` the checks of every such scatter whose positions are known by now, so that one
  /// that fails keeps the others from writing too. Gives the condition on which the root may write.
  Expr check_before(int root, tile::Block& block);

  /// Keeps statements that are no scatters from writing the tensors of those scatters, once a check
  /// has failed.
  void guard(tile::Block& block) const;

 private:
  [[nodiscard]] Expr may_write() const;
  [[nodiscard]] bool is_computed(std::span<const Expr> roots, int scatter, int root) const;
  void check(int scatter, std::span<const Expr> roots, const std::string& name, tile::Block& block);

  const planner::ScheduledGraph& scheduled_;
  const tile::Module& module_;
  Storage& storage_;
  Leaves leaves_;
  std::vector<int> place_in_sequence_;
  std::set<int> unchecked_;
  /// The stages that make their bases, and the arguments that they end up in.
  std::set<int> bases_;
  std::set<int> arguments_;
  /// Whether a check has failed. There is none while nothing can have.
  std::optional<View> failed_;
};

}  // namespace kiln::lowering
