#include "explain/report/format.h"

#include <fmt/core.h>

namespace kiln::report {

std::string amount(double value, std::string_view unit) {
  for (const char* prefix : {"", "k", "M", "G", "T", "P"}) {
    if (value < 999.5) return fmt::format("{} {}{}", plain(value), prefix, unit);
    value /= 1000;
  }
  return fmt::format("{} E{}", plain(value), unit);
}

std::string duration(double seconds) {
  if (seconds >= 0.9995) return plain(seconds) + " s";
  if (seconds >= 0.9995e-3) return plain(seconds * 1e3) + " ms";
  return seconds >= 0.9995e-6 ? plain(seconds * 1e6) + " us" : plain(seconds * 1e9) + " ns";
}

std::string plain(double value) {
  return value < 999.5 ? fmt::format("{:.3g}", value) : fmt::format("{:.0f}", value);
}

std::string percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, share < 0.01 ? 1 : 0);
}

std::string joined(std::span<const std::string> items) {
  std::string text;
  for (const std::string& item : items) text += (text.empty() ? "" : ", ") + item;
  return text;
}

}  // namespace kiln::report
