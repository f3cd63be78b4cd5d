// HTML that is safe by construction: text becomes markup only by being escaped.
#pragma once

#include <fmt/core.h>

#include <cmath>
#include <string>
#include <string_view>
#include <type_traits>

namespace kiln::report {

struct Markup {
  std::string source;

  Markup& operator+=(const Markup& more) {
    source += more.source;
    return *this;
  }
};

/// Good between tags and inside a quoted attribute.
std::string escaped(std::string_view text);

/// Fills the `{}` of a literal. Strings are escaped, Markup is not, and numbers keep one decimal.
template <std::size_t kLength, typename... Values>
Markup markup(const char (&pattern)[kLength], const Values&... values) {  // NOLINT(*-c-arrays)
  [[maybe_unused]] const auto spell = []<typename Value>(const Value& value) {
    if constexpr (std::is_same_v<Value, Markup>) {
      return value.source;
    } else if constexpr (std::is_arithmetic_v<Value>) {
      return fmt::format("{}", std::round(static_cast<double>(value) * 10) / 10);
    } else {
      return escaped(value);
    }
  };
  return {fmt::format(fmt::runtime(pattern), spell(values)...)};
}

}  // namespace kiln::report
