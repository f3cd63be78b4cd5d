// How far some sizes are from those that a schedule was made for.
#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <span>

#include "runtime/sizes.h"

namespace kiln::jit {

/// In doublings.
struct Distance {
  /// Over all the sizes, and of the one that differs most.
  double sum = 0;
  double most = 0;

  /// Beyond one doubling, other blocks and another split among threads are likely better.
  [[nodiscard]] bool is_near() const { return most <= 1; }
  auto operator<=>(const Distance&) const = default;
};

/// A size that is not known is at no distance. The two lists are equally long.
inline Distance distance(const runtime::KnownSizes& wanted, std::span<const std::int64_t> tuned) {
  Distance apart;
  for (std::size_t size = 0; size < tuned.size(); ++size) {
    // An empty extent counts as half of 1.
    const auto [less, more] =
        std::minmax({std::max(static_cast<double>(wanted[size].value_or(tuned[size])), 0.5),
                     std::max(static_cast<double>(tuned[size]), 0.5)});
    const double doublings = std::log2(more / less);
    apart = {apart.sum + doublings, std::max(apart.most, doublings)};
  }
  return apart;
}

/// The same sizes, with those that count the steps of a loop as not known.
inline runtime::KnownSizes without_counters(runtime::KnownSizes sizes, const ir::Program& program) {
  for (std::size_t size = 0; size < sizes.size(); ++size) {
    if (program.sizes[size].is_counter) sizes[size].reset();
  }
  return sizes;
}

}  // namespace kiln::jit
