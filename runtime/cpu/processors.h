// How many threads a kernel uses.
#pragma once

#include "runtime/freestanding/call_checks.h"

namespace kiln::runtime {

inline constexpr int kMaxThreads = KILN_MAX_THREADS;

/// The processors in the affinity mask, or fewer under a cgroup's quota: from 1 to kMaxThreads.
int available_threads();

/// `requested`, or `otherwise` if that is 0. Throws ErrorCode::argument if it is out of range.
int thread_count(int requested, int otherwise);

}  // namespace kiln::runtime
