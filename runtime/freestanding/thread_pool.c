#include "runtime/freestanding/thread_pool.h"

#include "runtime/freestanding/load_hooks.h"
#include "runtime/freestanding/processors.h"
#include "support/c_library.h"
#include "support/float_mode.h"

// Long enough to bridge the gap between two calls, since waking a thread takes tens of
// microseconds, and short enough not to matter to whatever runs next.
static const int64_t kSpinNanoseconds = 100000;

// More threads than this share their chunks.
enum { kMaxChunks = 64 };

// 64 bytes is a cache line.
typedef struct __attribute__((aligned(64))) {
  int64_t next, end;
} Chunk;

typedef struct {
  void* context;
  KilnTask task;
  int threads;
  int chunk_count;
  Chunk chunks[kMaxChunks];
} Loop;

enum State {
  kIdle,
  kAsleep,
  // It has been offered a loop, and has not entered it yet.
  kInvited,
  kWorking,
  // Working, and the loop's caller sleeps until that ends.
  kAwaited,
  kStopped
};

// One thread of the pool. It and the loop's caller talk through `state`, a futex, on a cache line
// that no other worker touches.
typedef struct __attribute__((aligned(64))) Worker {
  int state;
  int number;
  Loop* loop;
  struct Worker* next;
  pthread_t thread;
  // Only a hint: the libraries of release 0.1 allocate the whole line, but never set this.
  int callers_processor;
} Worker;

// Whoever has set `busy` owns the rest.
typedef struct {
  bool busy;
  // The system has refused a thread, and is not asked again.
  bool exhausted;
  Worker* first;
} Pool;

// Weak, so that all the exported kernels of a program share it, whichever release made them. So a
// change to the states or to the structs above needs a new number. libkiln hides its own.
__attribute__((weak, aligned(64))) Pool kiln_pool_1;

_Static_assert(sizeof(Pool) == 16 && sizeof(Worker) == 64 && sizeof(Loop) == 65 * 64,
               "kiln_pool_1 has changed, and needs a new number");

// Whether this copy of the code has started a thread.
static bool has_started_workers;

// Most of the chunks are never used, and clearing them would slow every loop.
static void split_loop(Loop* loop, void* context, KilnTask task, int64_t count, int64_t threads) {
  loop->context = context;
  loop->task = task;
  loop->threads = (int)(count < threads ? count : threads);
  loop->chunk_count = loop->threads < kMaxChunks ? loop->threads : kMaxChunks;
  int64_t begin = 0;
  for (int n = 0; n < loop->chunk_count; ++n) {
    loop->chunks[n].next = begin;
    loop->chunks[n].end = begin += (count - begin) / (loop->chunk_count - n);
  }
}

static void run_chunks(Loop* loop, int worker) {
  const KilnFloatMode mode = kiln_enter_default_float_mode();
  for (int step = 0; step < loop->chunk_count; ++step) {
    Chunk* chunk = &loop->chunks[(worker + step) % loop->chunk_count];
    for (int64_t n; (n = __atomic_fetch_add(&chunk->next, 1, __ATOMIC_RELAXED)) < chunk->end;) {
      loop->task(loop->context, n, worker);
    }
  }
  kiln_restore_float_mode(mode);
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void spin_hint(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  __asm__ volatile("isb");
#endif
}

static int state_of(Worker* worker) { return __atomic_load_n(&worker->state, __ATOMIC_SEQ_CST); }

static bool try_change(Worker* worker, int from, int to) {
  return __atomic_compare_exchange_n(&worker->state, &from, to, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

static void futex(Worker* worker, long operation, long value) {
  syscall(SYS_futex, &worker->state, operation, value, NULL, NULL, 0L);
}

// Wakes the other side if the state was `sleeping`. Both sides may be in the kernel at once: one
// about to notice its wake-up, the other asleep.
static void set_and_wake(Worker* worker, int state, int sleeping) {
  if (__atomic_exchange_n(&worker->state, state, __ATOMIC_SEQ_CST) == sleeping) {
    futex(worker, FUTEX_WAKE_PRIVATE, 2);
  }
}

// Spins for a while as long as the state is `awake`, then changes it to `sleeping` and sleeps.
static void wait_while(Worker* worker, int awake, int sleeping) {
  const int64_t deadline = nanoseconds() + kSpinNanoseconds;
  do {
    for (int spin = 0; spin < 32; ++spin) {
      if (state_of(worker) != awake) return;
      spin_hint();
    }
  } while (nanoseconds() < deadline);
  if (!try_change(worker, awake, sleeping)) return;
  while (state_of(worker) == sleeping) futex(worker, FUTEX_WAIT_PRIVATE, sleeping);
}

static void* worker_main(void* self) {
  Worker* worker = self;
  while (state_of(worker) != kStopped) {
    wait_while(worker, kIdle, kAsleep);
    // The system often wakes a thread on the processor of its waker, above all in a virtual
    // machine, and takes milliseconds to part them again.
    kiln_leave_processor(__atomic_load_n(&worker->callers_processor, __ATOMIC_RELAXED));
    if (!try_change(worker, kInvited, kWorking)) continue;
    run_chunks(worker->loop, worker->number);
    set_and_wake(worker, kIdle, kAwaited);
  }
  return NULL;
}

// Returns null if the system refuses.
static Worker* start_worker(int number) {
  void* memory = NULL;
  if (posix_memalign(&memory, _Alignof(Worker), sizeof(Worker)) != 0) return NULL;
  Worker* worker = memory;
  *worker = (Worker){.state = kIdle, .number = number, .callers_processor = -1};

  // Signals are for the program's own threads. The new thread inherits the blocked set.
  static const int kFaults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (size_t n = 0; n < sizeof kFaults / sizeof *kFaults; ++n) sigdelset(&blocked, kFaults[n]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const int error = pthread_create(&worker->thread, NULL, worker_main, worker);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (error != 0) {
    free(worker);
    return NULL;
  }
  pthread_setname_np(worker->thread, "kiln");
  __atomic_store_n(&has_started_workers, true, __ATOMIC_RELAXED);
  return worker;
}

static bool try_lock_pool(void) {
  return !__atomic_load_n(&kiln_pool_1.busy, __ATOMIC_RELAXED) &&
         !__atomic_exchange_n(&kiln_pool_1.busy, true, __ATOMIC_ACQUIRE);
}

static void unlock_pool(void) { __atomic_store_n(&kiln_pool_1.busy, false, __ATOMIC_RELEASE); }

bool kiln_share_with_pool(void* context, KilnTask task, int64_t count, int64_t threads) {
  if (!try_lock_pool()) {
    kiln_run_serially(context, task, count);
    return true;
  }
  Loop loop;
  split_loop(&loop, context, task, count, threads);
  const int processor = sched_getcpu();
  bool was_refused = false;
  int invited = 0;
  for (Worker** link = &kiln_pool_1.first; invited + 1 < loop.threads; link = &(*link)->next) {
    if (*link == NULL && !kiln_pool_1.exhausted) {
      *link = start_worker(invited + 1);
      kiln_pool_1.exhausted = was_refused = *link == NULL;
    }
    Worker* worker = *link;
    if (worker == NULL) break;
    worker->loop = &loop;
    __atomic_store_n(&worker->callers_processor, processor, __ATOMIC_RELAXED);
    set_and_wake(worker, kInvited, kAsleep);
    ++invited;
  }
  run_chunks(&loop, 0);
  // A worker that has not entered the loop yet is not waited for.
  for (Worker* worker = kiln_pool_1.first; invited-- > 0; worker = worker->next) {
    if (!try_change(worker, kInvited, kIdle)) wait_while(worker, kWorking, kAwaited);
  }
  unlock_pool();
  return !was_refused;
}

static void run_job(void* loop, int number) {
  // The number picks scratch memory, so a job with a wrong one must not work.
  if (number >= 0 && number < ((Loop*)loop)->threads) run_chunks(loop, number);
}

void kiln_run_on_executor(void* context, KilnTask task, int64_t count, int64_t threads,
                          KilnExecutor executor, void* data) {
  if (count <= 1 || threads <= 1) {
    kiln_run_serially(context, task, count);
    return;
  }
  Loop loop;
  split_loop(&loop, context, task, count, threads);
  executor(data, loop.threads, run_job, &loop);
  // Later loops rely on this one's results, even if the executor has run no job.
  run_chunks(&loop, 0);
}

void kiln_stop_pool(void) {
  if (!__atomic_load_n(&has_started_workers, __ATOMIC_RELAXED)) return;
  // The wait is limited, since exit() may have been called from inside a loop.
  for (const int64_t deadline = nanoseconds() + 2000000000; !try_lock_pool(); sched_yield()) {
    if (nanoseconds() > deadline) return;
  }
  for (Worker* worker; (worker = kiln_pool_1.first) != NULL; free(worker)) {
    set_and_wake(worker, kStopped, kAsleep);
    pthread_join(worker->thread, NULL);
    kiln_pool_1.first = worker->next;
  }
  unlock_pool();
}

// A forked child has none of the threads, so it abandons them and starts its own.
static void abandon_pool(void) { kiln_pool_1 = (Pool){0}; }

// At load, since the program's own constructors may call a kernel and then fork.
static void watch_for_forks(void) { pthread_atfork(NULL, NULL, abandon_pool); }
KILN_WHEN_LOADED(watch_for_forks);
