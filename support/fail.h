// Throwing kiln::Error with a formatted message.
#pragma once

#include <fmt/core.h>
#include <kiln/error.h>

#include <source_location>
#include <string_view>
#include <utility>

namespace kiln {

template <typename... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Reports a broken invariant, and says that the fault is Kiln's.
[[noreturn]] void internal_error(std::string_view what,
                                 std::source_location where = std::source_location::current());

inline void expect(bool invariant, std::string_view what,
                   std::source_location where = std::source_location::current()) {
  if (!invariant) internal_error(what, where);
}

}  // namespace kiln
