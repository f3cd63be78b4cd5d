// How many processors this process may keep busy.
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The processors in this thread's affinity mask, or fewer under a cgroup's quota. At least 1. The
/// quota is read only once.
int64_t kiln_count_processors(void);

/// The tightest CPU quota, in processors rounded up, of this process's cgroups and their ancestors,
/// or INT64_MAX if there is none. `root` is where /proc and /sys are found.
int64_t kiln_processor_quota(const char* root);

/// Moves this thread to another processor of its affinity mask, if it is on `processor`.
void kiln_leave_processor(int processor);

#ifdef __cplusplus
}
#endif
