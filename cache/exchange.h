// Tunings as text, which can be kept beside a project's sources and carried to other machines. It
// holds no code. docs/cache.md describes the format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cache/records.h"

namespace kiln::cache {

/// The same tunings give the same text, whatever their order and whenever they were saved.
std::string tunings_text(std::vector<Tuning> tunings);

/// Throws ErrorCode::syntax, naming `file` and the entry. It does not look into the schedules.
std::vector<Tuning> parse_tunings(std::string_view text, std::string_view file);

/// Whether a file that starts so is such text, of any version.
bool starts_as_tunings(std::string_view start);

}  // namespace kiln::cache
