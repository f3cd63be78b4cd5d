// Running a kernel's parallel loops, on a pool of threads or on the caller's executor.
//
// The iterations are split into one contiguous chunk for each thread, the same at every call, so
// that its caches and prefetchers have what it needs. A thread claims the iterations of its chunk
// one at a time, and then steals from the other chunks. So a slow or sleeping thread delays only
// the iteration that it holds.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// One iteration of a loop. `worker` is below the loop's `threads`, and no two iterations that run
/// at the same time have the same. Other threads than the caller's run it in the default float
/// mode.
typedef void (*KilnTask)(void* context, int64_t iteration, int64_t worker);

static inline void kiln_run_serially(void* context, KilnTask task, int64_t count) {
  for (int64_t n = 0; n < count; ++n) task(context, n, 0);
}

/// kiln_run_on_pool() for a loop that has work for two threads or more.
bool kiln_share_with_pool(void* context, KilnTask task, int64_t count, int64_t threads);

/// Runs iterations 0 to count - 1 on the caller and up to threads - 1 of the pool's threads. These
/// start when they are first needed, and again in a forked child. A caller that finds the pool busy
/// runs the whole loop itself.
///
/// Returns false the first time that the system refuses a thread. That loop and later ones still
/// run, on the threads that there are.
static inline bool kiln_run_on_pool(void* context, KilnTask task, int64_t count, int64_t threads) {
  if (count > 1 && threads > 1) return kiln_share_with_pool(context, task, count, threads);
  kiln_run_serially(context, task, count);
  return true;
}

/// Calls job(loop, 0) to job(loop, count - 1) on any threads, and returns when none is running.
typedef void (*KilnExecutor)(void* data, int count, void (*job)(void* loop, int number),
                             void* loop);

/// Likewise, on an executor. The caller runs whatever iterations the executor has left undone.
void kiln_run_on_executor(void* context, KilnTask task, int64_t count, int64_t threads,
                          KilnExecutor executor, void* data);

/// Ends the pool's threads, if any of them may be running this copy of the code, so that the
/// library which holds it can be unloaded. A later loop starts new ones.
void kiln_stop_pool(void);

#ifdef __cplusplus
}
#endif
