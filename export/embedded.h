// The files of export/runtime, as the build has embedded them.
#pragma once

#include <string_view>

namespace kiln::exporting {

/// Such as "types.h" or "generated/cpu.ll".
std::string_view runtime_file(std::string_view name);

}  // namespace kiln::exporting
