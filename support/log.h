// Messages on standard error. None of these settings changes a result.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace kiln {

/// Always shown: something went wrong that Kiln could work around.
void warn(std::string_view message);

/// Always shown: nothing went wrong, but the user may not expect what happened.
void note(std::string_view message);

/// Shown when KILN_LOG is set to anything but 0: what Kiln does, and how long it takes.
void log_step(std::string_view message);

/// Shows `text()` when KILN_DUMP is "all" or its comma-separated list holds `step`. The steps are
/// graph, schedule, loops, llvm, asm, gpu, cuda and ptx.
void dump(std::string_view step, const std::function<std::string()>& text);

}  // namespace kiln
