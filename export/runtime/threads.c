// The one pool of threads that all the kernels of a program share. It works as jit/thread_pool.cpp
// does: each thread claims iterations from a stretch of its own and then from the others', and a
// caller that finds the pool busy works alone.
#include "cpu.h"

// Long enough to bridge the gap between two calls, and short enough not to matter to what is next.
static const int64_t kSpinNanoseconds = 100000;

// More threads than this share their stretches.
enum { kMostStretches = 64 };

typedef struct __attribute__((aligned(kCacheLine))) {
  int64_t next, end;
} Stretch;

typedef struct {
  Context* context;
  Task task;
  int threads;
  int stretch_count;
  Stretch stretches[kMostStretches];
} Loop;

// kAwaited is working, while the caller sleeps until that ends.
enum State { kIdle, kAsleep, kInvited, kWorking, kAwaited, kRetired };

// It and the loop's caller talk through `state`, on a cache line that no other helper touches.
typedef struct Helper {
  int state;
  int number;
  Loop* loop;
  struct Helper* next;
  pthread_t thread;
} Helper;

// Whoever has set `busy` owns the rest.
typedef struct {
  bool busy;
  bool exhausted;
  Helper* first;
} Pool;

__attribute__((weak, aligned(kCacheLine))) Pool kiln_pool_1;

// Whether any of the pool's threads may be running this library's copy of the code.
static bool has_hired;

// Most of the stretches are never used, and clearing them would cost every launch.
static void begin_loop(Loop* loop, Context* context, Task task, int64_t count, int threads) {
  loop->context = context;
  loop->task = task;
  loop->threads = threads;
  loop->stretch_count = threads < kMostStretches ? threads : kMostStretches;
  int64_t begin = 0;
  for (int n = 0; n < loop->stretch_count; ++n) {
    loop->stretches[n].next = begin;
    loop->stretches[n].end = begin += (count - begin) / (loop->stretch_count - n);
  }
}

static void take_part(Loop* loop, int worker) {
  const uint64_t mode = kiln_enter_default_floats();
  for (int step = 0; step < loop->stretch_count; ++step) {
    Stretch* stretch = &loop->stretches[(worker + step) % loop->stretch_count];
    for (int64_t n; (n = __atomic_fetch_add(&stretch->next, 1, __ATOMIC_RELAXED)) < stretch->end;) {
      loop->task(loop->context, n, worker);
    }
  }
  kiln_leave_default_floats(mode);
}

static int64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

static int state_of(Helper* helper) { return __atomic_load_n(&helper->state, __ATOMIC_SEQ_CST); }

static bool change(Helper* helper, int from, int to) {
  return __atomic_compare_exchange_n(&helper->state, &from, to, false, __ATOMIC_SEQ_CST,
                                     __ATOMIC_SEQ_CST);
}

static void futex(Helper* helper, long operation, long value) {
  syscall(kiln_futex_call, &helper->state, operation, value, NULL, NULL, 0L);
}

// Both sides may be in the kernel at once: one about to notice its wake-up, the other asleep.
static void announce(Helper* helper, int state, int sleeping) {
  if (__atomic_exchange_n(&helper->state, state, __ATOMIC_SEQ_CST) == sleeping) {
    futex(helper, FUTEX_WAKE_PRIVATE, 2);
  }
}

// Spins while the state is `awake`, then sleeps under the name `sleeping`.
static void wait_while(Helper* helper, int awake, int sleeping) {
  const int64_t deadline = nanoseconds() + kSpinNanoseconds;
  do {
    for (int spin = 0; spin < 32; ++spin) {
      if (state_of(helper) != awake) return;
      kiln_relax();
    }
  } while (nanoseconds() < deadline);
  if (!change(helper, awake, sleeping)) return;
  while (state_of(helper) == sleeping) futex(helper, FUTEX_WAIT_PRIVATE, sleeping);
}

static void* serve(void* self) {
  Helper* helper = self;
  while (state_of(helper) != kRetired) {
    wait_while(helper, kIdle, kAsleep);
    if (!change(helper, kInvited, kWorking)) continue;
    take_part(helper->loop, helper->number);
    announce(helper, kIdle, kAwaited);
  }
  return NULL;
}

// Gives null if the system has no more threads, and loops then run on those that there are.
static Helper* hire(int number) {
  Helper* helper = kiln_pool_1.exhausted ? NULL : kiln_allocate(sizeof(Helper));
  if (helper == NULL) return NULL;
  *helper = (Helper){.state = kIdle, .number = number};

  // Signals are for the program's own threads. The new thread inherits the blocked set.
  static const int kFaults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (size_t n = 0; n < sizeof kFaults / sizeof(int); ++n) sigdelset(&blocked, kFaults[n]);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  kiln_pool_1.exhausted = pthread_create(&helper->thread, NULL, serve, helper) != 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (kiln_pool_1.exhausted) {
    free(helper);
    return NULL;
  }
  pthread_setname_np(helper->thread, "kiln");
  __atomic_store_n(&has_hired, true, __ATOMIC_RELAXED);
  return helper;
}

static bool try_take_pool(void) {
  return !__atomic_load_n(&kiln_pool_1.busy, __ATOMIC_RELAXED) &&
         !__atomic_exchange_n(&kiln_pool_1.busy, true, __ATOMIC_ACQUIRE);
}

static void return_pool(void) { __atomic_store_n(&kiln_pool_1.busy, false, __ATOMIC_RELEASE); }

static void run_on_pool(Loop* loop) {
  int invited = 0;
  for (Helper** link = &kiln_pool_1.first; invited + 1 < loop->threads; link = &(*link)->next) {
    if (*link == NULL && (*link = hire(invited + 1)) == NULL) break;
    (*link)->loop = loop;
    announce(*link, kInvited, kAsleep);
    ++invited;
  }
  take_part(loop, 0);
  // A helper that has not arrived yet is not waited for.
  for (Helper* helper = kiln_pool_1.first; invited-- > 0; helper = helper->next) {
    if (!change(helper, kInvited, kIdle)) wait_while(helper, kWorking, kAwaited);
  }
}

static void job(void* loop, int number) {
  // The number picks scratch memory, so a job with a wrong one must not work.
  if (number >= 0 && number < ((Loop*)loop)->threads) take_part(loop, number);
}

void kiln_parallel_for(Context* context, Task task, int64_t count) {
  const kiln_options* options = context->runtime;
  const int threads = (int)(count < context->threads ? count : context->threads);
  Loop loop;
  if (threads > 1 && options->executor != NULL) {
    begin_loop(&loop, context, task, count, threads);
    options->executor(options->executor_data, threads, job, &loop);
    // Later loops rely on this one's results, even if the executor has run no job.
    take_part(&loop, 0);
  } else if (threads > 1 && try_take_pool()) {
    begin_loop(&loop, context, task, count, threads);
    run_on_pool(&loop);
    return_pool();
  } else {
    for (int64_t n = 0; n < count; ++n) task(context, n, 0);
  }
}

// A forked child has none of the threads, so it abandons them and hires its own.
static void abandon_pool(void) { kiln_pool_1 = (Pool){0}; }

// The program's own constructors may call a kernel and then fork.
static void watch_for_forks(void) { pthread_atfork(NULL, NULL, abandon_pool); }
KILN_WHEN_LOADED(watch_for_forks);

// The threads must end before a shared library that holds their code is unloaded. Kernels elsewhere
// hire new ones. The wait has an end because exit() may have been called from inside a loop.
static void retire_helpers(void) {
  if (!__atomic_load_n(&has_hired, __ATOMIC_RELAXED)) return;
  for (const int64_t deadline = nanoseconds() + 2000000000; !try_take_pool(); sched_yield()) {
    if (nanoseconds() > deadline) return;
  }
  for (Helper* helper; (helper = kiln_pool_1.first) != NULL; free(helper)) {
    announce(helper, kRetired, kAsleep);
    pthread_join(helper->thread, NULL);
    kiln_pool_1.first = helper->next;
  }
  return_pool();
}
KILN_WHEN_UNLOADED(retire_helpers);
