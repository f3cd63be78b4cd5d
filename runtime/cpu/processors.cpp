#include "runtime/cpu/processors.h"

#include <algorithm>
#include <cstdint>

#include "runtime/freestanding/processors.h"
#include "support/fail.h"

namespace kiln::runtime {

int available_threads() {
  return static_cast<int>(std::min<std::int64_t>(kiln_count_processors(), kMaxThreads));
}

int thread_count(int requested, int otherwise) {
  if (!kiln_is_thread_count(requested)) {
    fail(ErrorCode::argument, "the thread count is {}, but must be from 1 to {}, or 0 to choose",
         requested, kMaxThreads);
  }
  return requested == 0 ? otherwise : requested;
}

}  // namespace kiln::runtime
