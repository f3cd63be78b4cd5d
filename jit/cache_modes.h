// The names of the cache's modes. All is inline, since the Python module uses it too.
#pragma once

#include <kiln/kernel.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace kiln::jit {

/// In the order of CacheMode.
inline constexpr std::array<std::string_view, 4> kCacheModes = {"read_write", "frozen", "strict",
                                                                "off"};

inline std::string_view name_of(CacheMode mode) {
  return kCacheModes.at(static_cast<std::size_t>(mode));
}

/// It also takes "read-write", as the command line spells that.
inline std::optional<CacheMode> parse_cache_mode(std::string_view name) {
  const auto* found = std::ranges::find(kCacheModes, name == "read-write" ? "read_write" : name);
  if (found == kCacheModes.end()) return std::nullopt;
  return static_cast<CacheMode>(found - kCacheModes.begin());
}

}  // namespace kiln::jit
