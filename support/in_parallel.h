// Sharing slow jobs, such as compiles, among threads that last only as long as those do.
#pragma once

#include <cstddef>
#include <functional>

namespace kiln {

/// Calls `job` with 0 to count - 1, in about that order, on up to `threads` threads, of which the
/// caller's is one. Once a job has thrown, no more start, and the first one's exception is passed
/// on.
void in_parallel(std::size_t count, int threads, const std::function<void(std::size_t)>& job);

}  // namespace kiln
