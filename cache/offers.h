// Storing several tuning results together.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "cache/store.h"

namespace kiln::cache {

/// The arguments of Store::offer_tuning().
struct Offer {
  Tuning tuning;
  std::function<bool(const Tuning&)> stays;
};

/// As Store::offer_tuning() for each, in one transaction, so that a kill leaves all or none.
std::vector<bool> offer_tunings(const Store& store, std::span<const Offer> offers);

}  // namespace kiln::cache
