// The processor that this process runs on.
#pragma once

#include <cstdint>
#include <string_view>

#include "targets/cpu.h"

namespace kiln::cpu {

/// "host" (or an empty name), or a name that typical_target() takes. If this processor can run the
/// code, the target has its caches and its core.
Target find_target(std::string_view name);

/// Of every level together, as far as `threads` adjacent processors have them.
std::int64_t total_cache_bytes(int threads);

}  // namespace kiln::cpu
