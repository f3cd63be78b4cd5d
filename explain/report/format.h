// Formatting numbers and lists for people.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace kiln::report {

/// With three digits and a decimal prefix, such as "12.6 MB" for the unit "B".
std::string amount(double value, std::string_view unit);
/// Such as "17.5 ms".
std::string duration(double seconds);
/// With three digits and no exponent.
std::string plain(double value);
std::string percent(double share);

std::string joined(std::span<const std::string> items);

}  // namespace kiln::report
