// Which sanitizer this build has.
#pragma once

#include <string_view>

namespace kiln::testing {

inline constexpr bool kSanitizer = !std::string_view(KILN_SANITIZE).empty();
inline constexpr bool kAddressSanitizer = std::string_view(KILN_SANITIZE).starts_with("address");
inline constexpr bool kThreadSanitizer = std::string_view(KILN_SANITIZE) == "thread";

}  // namespace kiln::testing
