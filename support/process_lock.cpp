#include "support/process_lock.h"

#include <pthread.h>

namespace kiln {
namespace {

// One more than in the parent.
std::uint32_t generation = 1;
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { ++generation; });

}  // namespace

void ProcessLock::lock() {
  while (holder_.exchange(generation) == generation) holder_.wait(generation);
}

void ProcessLock::unlock() {
  holder_ = 0;
  holder_.notify_all();
}

}  // namespace kiln
