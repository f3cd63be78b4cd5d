// A large program as measurement sees it: how its parts are put together, and what each finds in
// the caches when its turn comes.
#pragma once

#include <kiln/kernel.h>

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "parts/partition.h"
#include "planner/problem.h"
#include "runtime/target.h"
#include "tuner/measure/work.h"

namespace kiln::jit {
struct PartedRequest;
}

namespace kiln::tuner {

struct CacheState {
  /// What the rest of the program takes through the caches between two calls of this step. It is 0
  /// if that is next to nothing, and at most twice what they hold.
  std::int64_t evicted_bytes = 0;
  /// The arguments that the steps just before it have written, or whose memory they have used.
  std::vector<int> warm_arguments = {};
};

struct Whole {
  planner::Problem problem;
  parts::Partition partition;
  /// For each step, the number of its part.
  std::vector<int> part_of_step = {};
  /// For each part, that of its first step.
  std::vector<CacheState> cache_states = {};
};

/// How many steps a loop with an `until` takes at most while it is measured. On random data it
/// might never end.
inline constexpr std::int64_t kMostMeasuredSteps = 100;

/// The request with that bound on its loops.
jit::PartedRequest with_bounded_loops(jit::PartedRequest request);

/// The request without the steps that are in a loop with no steps, at its typical sizes, and
/// without the parts that only those use. Such sizes need not suit them.
jit::PartedRequest without_idle_steps(jit::PartedRequest request);

/// `work` has an entry for each part. With `cold_caches`, other programs run between two calls.
Whole whole_of(const jit::PartedRequest& request, std::span<const Work> work, bool cold_caches);

/// The whole's kernel, from object code for each of `parts`.
Kernel load_whole(const Whole& whole, std::span<const planner::Problem> parts,
                  std::span<const std::string_view> objects, const runtime::Target& target);

}  // namespace kiln::tuner
