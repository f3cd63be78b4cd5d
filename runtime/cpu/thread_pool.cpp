#include "runtime/cpu/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <memory>
#include <thread>
#include <vector>

#include "support/float_mode.h"
#include "support/log.h"

namespace kiln::runtime {
namespace {

/// Long enough to bridge the gap between two calls, since waking a thread takes tens of
/// microseconds, and short enough not to matter to whatever runs next.
constexpr auto kSpinTime = std::chrono::microseconds(100);

/// More threads than this share their stretches.
constexpr int kMostStretches = 64;

class Loop {
 public:
  Loop(cpu::Context* context, cpu::Task task, std::int64_t count)
      : context_(context),
        task_(task),
        useful_threads_(static_cast<int>(std::clamp<std::int64_t>(count, 1, context->threads))),
        stretch_count_(std::min(useful_threads_, kMostStretches)) {
    std::int64_t begin = 0;
    for (int n = 0; n < stretch_count_; ++n) {
      stretches_[n].next = begin;
      stretches_[n].end = begin += (count - begin) / (stretch_count_ - n);
    }
  }

  [[nodiscard]] int useful_threads() const { return useful_threads_; }

  void take_part(int worker) {
    const DefaultFloatMode mode;
    for (int n = 0; n < stretch_count_; ++n) {
      Stretch& stretch = stretches_[(worker + n) % stretch_count_];
      for (std::int64_t i = stretch.claim(); i < stretch.end; i = stretch.claim())
        task_(context_, i, worker);
    }
  }

 private:
  // No default values: most of the array is never used, and clearing it would cost every launch.
  struct alignas(cpu::kAlignment) Stretch {
    std::int64_t next;
    std::int64_t end;

    std::int64_t claim() { return std::atomic_ref(next).fetch_add(1, std::memory_order_relaxed); }
  };

  cpu::Context* context_;
  cpu::Task task_;
  int useful_threads_;
  int stretch_count_;
  std::array<Stretch, kMostStretches> stretches_;
};

void run_alone(cpu::Context* context, cpu::Task task, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) task(context, i, 0);
}

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// The system often wakes a thread on the processor of its waker, above all in a virtual machine,
/// and takes milliseconds to part them again.
void move_away_from(int processor) {
  cpu_set_t allowed;
  if (processor < 0 || sched_getcpu() != processor ||
      sched_getaffinity(0, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/// One thread of the pool. It and the loop's caller talk through one word, on a cache line that no
/// other helper touches.
class alignas(cpu::kAlignment) Helper {
 public:
  explicit Helper(int number) {
    // Signals are for the program's own threads. The new thread inherits the blocked set.
    struct BlockedSignals {
      sigset_t before{};
      BlockedSignals() {
        sigset_t all;
        sigfillset(&all);
        for (const int fault : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigdelset(&all, fault);
        pthread_sigmask(SIG_SETMASK, &all, &before);
      }
      ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const blocked;
    std::thread([this, number] { serve(number); }).detach();
  }

  void invite(Loop& loop) {
    loop_ = &loop;
    callers_processor_.store(sched_getcpu(), std::memory_order_relaxed);
    if (state_.exchange(State::invited) == State::asleep) wake();
  }

  /// Returns when the helper has left the loop. One that has not arrived yet is not waited for.
  void dismiss() {
    if (change(State::invited, State::idle)) return;
    wait_while(State::working, State::awaited);
  }

 private:
  enum class State : std::uint32_t {  // NOLINT(performance-enum-size): a futex has 32 bits
    idle,
    asleep,
    invited,
    working,
    /// Working, and the caller sleeps until that ends.
    awaited,
  };

  [[noreturn]] void serve(int number) {
    pthread_setname_np(pthread_self(), "kiln");
    for (;;) {
      wait_while(State::idle, State::asleep);
      move_away_from(callers_processor_.load(std::memory_order_relaxed));
      if (!change(State::invited, State::working)) continue;
      loop_->take_part(number);
      if (state_.exchange(State::idle) == State::awaited) wake();
    }
  }

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  /// Spins while the state is `awake`, then sleeps under the name `sleeping`.
  void wait_while(State awake, State sleeping) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int spin = 0; spin < 32; ++spin) {
        if (state_.load() != awake) return;
        relax();
      }
    } while (std::chrono::steady_clock::now() < deadline);
    if (!change(awake, sleeping)) return;
    while (state_.load() == sleeping) futex(FUTEX_WAIT_PRIVATE, static_cast<int>(sleeping));
  }

  // Both sides may be in the kernel at once: one about to notice its wake-up, the other asleep.
  void wake() { futex(FUTEX_WAKE_PRIVATE, 2); }

  void futex(int operation, int value) {
    syscall(SYS_futex, &state_, operation, value, nullptr, nullptr, 0);
  }

  std::atomic<State> state_ = State::idle;
  Loop* loop_ = nullptr;
  std::atomic<int> callers_processor_ = -1;
};

/// Never destroyed, so that its threads need not be stopped at exit.
class ThreadPool {
 public:
  static ThreadPool& instance() {
    ThreadPool* pool = current.load();
    if (pool != nullptr) return *pool;
    auto fresh = std::make_unique<ThreadPool>();
    return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release() : *pool;
  }

  /// Returns false, having done nothing, if another caller has the pool.
  bool try_run(Loop& loop) {
    if (busy_.load(std::memory_order_relaxed) || busy_.exchange(true)) return false;
    const std::size_t helpers = hire(loop.useful_threads() - 1);
    for (std::size_t i = 0; i < helpers; ++i) helpers_[i]->invite(loop);
    loop.take_part(0);
    for (std::size_t i = 0; i < helpers; ++i) helpers_[i]->dismiss();
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  /// Returns how many helpers there are to use, which is fewer if the system has no more threads.
  std::size_t hire(std::size_t wanted) {
    if (helpers_.size() < wanted && !exhausted_) {
      try {
        helpers_.reserve(wanted);
        while (helpers_.size() < wanted) {
          helpers_.push_back(std::make_unique<Helper>(static_cast<int>(helpers_.size()) + 1));
        }
      } catch (const std::exception&) {
        exhausted_ = true;
        warn("the system refused another thread, so kernels run on fewer than were asked for");
      }
    }
    return std::min(wanted, helpers_.size());
  }

  static inline std::atomic<ThreadPool*> current = nullptr;
  /// A forked child has none of the threads, so it abandons its copy of the pool.
  static inline const int kForkHandler =
      pthread_atfork(nullptr, nullptr, [] { current = nullptr; });

  std::atomic<bool> busy_ = false;
  bool exhausted_ = false;
  std::vector<std::unique_ptr<Helper>> helpers_;
};

}  // namespace

void parallel_for_on_pool(cpu::Context* context, cpu::Task task, std::int64_t count) {
  if (count > 1 && context->threads > 1) {
    Loop loop(context, task, count);
    if (ThreadPool::instance().try_run(loop)) return;
  }
  run_alone(context, task, count);
}

void parallel_for_on_executor(cpu::Context* context, cpu::Task task, std::int64_t count) {
  auto& state = *static_cast<ExecutorState*>(context->runtime);
  Loop loop(context, task, count);
  const int jobs = loop.useful_threads();
  if (jobs > 1 && !state.failure) {
    try {
      (*state.executor)(jobs, [&loop](int job) {
        // The number picks scratch memory, so a job with a wrong one must not work.
        if (job >= 0 && job < loop.useful_threads()) loop.take_part(job);
      });
    } catch (...) {
      state.failure = std::current_exception();
    }
  }
  // Later loops rely on this one's results, whatever became of the executor.
  loop.take_part(0);
}

}  // namespace kiln::runtime
