#include "runtime/target.h"

#include <kiln/error.h>

namespace kiln::runtime {

Device Target::require_runnable() const {
  if (!runs_here()) throw Error(ErrorCode::device, why_unrunnable);
  return device;
}

}  // namespace kiln::runtime
