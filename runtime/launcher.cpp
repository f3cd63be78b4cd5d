#include "runtime/launcher.h"

#include "runtime/freestanding/call_checks.h"
#include "support/fail.h"

namespace kiln::runtime {

std::size_t WorkspaceLayout::reserve(std::size_t bytes) {
  if (!kiln_is_workspace_size(static_cast<std::int64_t>(bytes)) ||
      !kiln_is_workspace_size(static_cast<std::int64_t>(bytes_ + bytes))) {
    fail(ErrorCode::resource, "the call needs more workspace than the limit of {} TiB",
         KILN_MAX_WORKSPACE_BYTES >> 40);
  }
  const std::size_t start = bytes_;
  bytes_ += (bytes + alignment_ - 1) & -alignment_;
  return start;
}

}  // namespace kiln::runtime
