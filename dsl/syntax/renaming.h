// Exchanging the free indices of expressions for others of the same extent.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

/// A reduction that would capture a new index gets another of its own. A scan cannot, so it is
/// refused. It recurses over expressions, and so needs a large stack.
class Renaming {
 public:
  /// Each index, with what it becomes.
  using Pairs = std::vector<std::pair<IndexPtr, IndexPtr>>;

  Renaming(Pairs pairs, const Place& place) : pairs_(std::move(pairs)), place_(place) {}

  NodePtr operator()(const NodePtr& node);

  /// The way back. For each node that this has made, it gives the original itself.
  [[nodiscard]] Renaming inverse() const;

  /// How many nodes it has copied.
  [[nodiscard]] std::size_t copies() const;

 private:
  [[nodiscard]] const IndexPtr& renamed(const IndexPtr& index) const;
  Renaming& under(const std::vector<IndexPtr>& bound);
  void check_scan(const Node& scan) const;

  Pairs pairs_;
  Place place_;
  std::unordered_map<NodePtr, NodePtr> done_;
  /// For the elements of reductions that bind one of the indices.
  std::map<std::vector<IndexPtr>, std::unique_ptr<Renaming>> inner_;
};

}  // namespace kiln::ast
