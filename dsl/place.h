// Where something was written, in C++ or in text, and errors that begin with it.
#pragma once

#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "support/fail.h"

namespace kiln {

/// It does not own `file`, so keep `to_string(place)` rather than the place.
struct Place {
  std::string_view file;
  int line = 0;
  int column = 0;
};

inline Place place_of(std::source_location where) {
  return {where.file_name(), static_cast<int>(where.line()), static_cast<int>(where.column())};
}

/// "file:line:column"
inline std::string to_string(const Place& place) {
  return fmt::format("{}:{}:{}", place.file, place.line, place.column);
}

template <typename... Args>
[[noreturn]] void fail_at(const Place& place, ErrorCode code, fmt::format_string<Args...> format,
                          Args&&... args) {
  fail(code, "{}: {}", to_string(place), fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace kiln
