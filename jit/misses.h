// Why a lookup in the cache found nothing, for people.
#pragma once

#include <string>

#include "jit/records.h"

namespace kiln::jit {

/// Each compares what was asked for with the most alike record that the cache has, and gives a
/// sentence with no full stop. The request must have a cache.
std::string why_untuned(const Request& request);
std::string why_no_code(const Candidate& candidate);

}  // namespace kiln::jit
