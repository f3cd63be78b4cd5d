// Walking a graph of shared pointers without recursion, so that no chain is too long for the stack.
#pragma once

#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "ir/address_numbers.h"

namespace kiln {

/// Calls `visit` once for everything that `roots` reach, children first and from left to right.
/// `children` must return a view of a list that outlives the walk.
template <typename Pointer, typename Children, typename Visit>
void post_order(std::span<const Pointer> roots, const Children& children, const Visit& visit) {
  AddressNumbers seen;
  std::vector<std::pair<const Pointer*, std::size_t>> path;  // an item, and its next child
  const auto enter = [&](const Pointer& item) {
    if (!seen.add(item.get())) return;
    if (std::span<const Pointer>(children(item)).empty()) return visit(item);
    if (path.capacity() == 0) path.reserve(16);
    path.emplace_back(&item, 0);
  };
  for (const Pointer& root : roots) {
    for (enter(root); !path.empty();) {
      const Pointer& item = *path.back().first;
      const std::span<const Pointer> list = children(item);
      if (const std::size_t next = path.back().second++; next < list.size()) {
        enter(list[next]);
      } else {
        visit(item);
        path.pop_back();
      }
    }
  }
}

}  // namespace kiln
