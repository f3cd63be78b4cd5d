#include "support/delay_fork.h"

#include <pthread.h>

namespace kiln {
namespace {

// A fork that is waiting holds new compiles back, or it might never get its turn.
const pthread_rwlock_t kUnlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t fork_gate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
[[maybe_unused]] const int kForkHandlers =
    pthread_atfork([] { pthread_rwlock_wrlock(&fork_gate); },
                   [] { pthread_rwlock_unlock(&fork_gate); }, [] { fork_gate = kUnlocked; });

}  // namespace

DelayFork::DelayFork() { pthread_rwlock_rdlock(&fork_gate); }
DelayFork::~DelayFork() { pthread_rwlock_unlock(&fork_gate); }

}  // namespace kiln
