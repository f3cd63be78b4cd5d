// A scatter in place checks all of its positions before its first write.
#pragma once

#include <set>

#include "tile/lowering/computes.h"

namespace kiln::lowering {

class ScatterChecks {
 public:
  ScatterChecks(const planner::ScheduledGraph& scheduled, Storage& storage);

  /// Call it for each group in turn. If its root is a scatter in place or the base of one, this
  /// adds to `block` the checks of every such scatter whose positions are known by now, so that one
  /// that fails keeps the others from writing too. Gives the condition on which the root may write.
  Expr check_before(int root, tile::Block& block);

  /// The condition that none of the checks so far has failed.
  [[nodiscard]] Expr have_passed() const;

 private:
  [[nodiscard]] bool is_computed(std::span<const Expr> roots, int scatter, int root) const;
  void check(int scatter, std::span<const Expr> roots, const std::string& name, tile::Block& block);

  const planner::ScheduledGraph& scheduled_;
  Storage& storage_;
  ComputeBuilder computes_;
  std::vector<int> place_in_sequence_;
  std::set<int> unchecked_;
  /// The stages that make their bases.
  std::set<int> bases_;
  /// Whether a check has failed. There is none while nothing can have.
  std::optional<View> failed_;
  DType failed_type_ = i32;
};

}  // namespace kiln::lowering
