// The name of a knob, taken apart.
#pragma once

#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::tuner {

/// A knob's name is "%STAGE.WHAT".
struct KnobName {
  explicit KnobName(std::string_view name) {
    if (!name.starts_with('%')) return;
    const char* end = name.data() + name.size();
    what = std::string(std::from_chars(name.data() + 1, end, stage).ptr, end);
  }

  std::size_t stage = SIZE_MAX;
  /// With its dot.
  std::string what;
};

}  // namespace kiln::tuner
