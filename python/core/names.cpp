#include "python/core/names.h"

#include <pthread.h>

namespace kiln::python {
namespace {

std::shared_mutex mutex;
// The child has none of the threads that were reading.
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { new (&mutex) std::shared_mutex; });

}  // namespace

std::shared_mutex& names_lock() { return mutex; }

}  // namespace kiln::python
