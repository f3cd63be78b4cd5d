#include "tuner/measure/timeouts.h"

#include <fmt/core.h>

#include "tuner/measure/failure.h"

namespace kiln::tuner {

void check_timeouts(Seconds spent, Timeouts timeouts) {
  if (spent > timeouts.hang) {
    throw Failure(Outcome::hung,
                  fmt::format("it did not finish in {:.3g} s", timeouts.hang.count()));
  }
  if (spent > timeouts.budget) {
    throw Failure(Outcome::unfinished,
                  fmt::format("the budget ran out after {:.3g} s of it", spent.count()));
  }
}

}  // namespace kiln::tuner
