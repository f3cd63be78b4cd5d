// The files of the runtime of exported kernels, as the build has embedded them.
#pragma once

#include <string_view>

namespace kiln::exporting {

/// By its path in the repository, such as "export/runtime/types.h".
std::string_view runtime_file(std::string_view name);

}  // namespace kiln::exporting
