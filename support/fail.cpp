#include "support/fail.h"

namespace kiln {

void internal_error(std::string_view what, std::source_location where) {
  std::string_view file = where.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  fail(ErrorCode::internal, "internal error: {} ({}:{}). This is Kiln's fault; please report it",
       what, file, where.line());
}

}  // namespace kiln
