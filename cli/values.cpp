#include "cli/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "jit/cache_modes.h"
#include "runtime/cpu/processors.h"
#include "runtime/device_names.h"
#include "runtime/registry.h"
#include "support/fail.h"

namespace kiln::cli {
namespace {

[[noreturn]] void refuse(std::string_view option, std::string_view takes, std::string_view text) {
  throw UsageError(fmt::format("{} takes {}, not '{}'", option, takes, text));
}

template <typename Number>
std::optional<Number> number_in(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < 0) return std::nullopt;
  return value;
}

std::vector<NamedFile> split(std::string_view option, std::string_view form,
                             const std::vector<std::string>& assignments) {
  std::vector<NamedFile> pairs;
  for (const std::string& text : assignments) {
    const std::size_t equals = text.find('=');
    if (equals == 0 || equals >= text.size() - 1 || text.empty()) refuse(option, form, text);
    std::string name = text.substr(0, equals);
    if (std::ranges::count(pairs, name, &NamedFile::name) != 0) {
      throw UsageError(fmt::format("{} gives {} twice", option, name));
    }
    pairs.push_back({std::move(name), text.substr(equals + 1)});
  }
  return pairs;
}

}  // namespace

Device parse_device(std::string_view text) {
  if (const std::optional<Device> device = runtime::parse_device(text)) return *device;
  refuse("--device", runtime::device_choices(), text);
}

int parse_threads(std::string_view text) {
  const int threads = number_in<int>(text).value_or(0);
  if (threads < 1 || threads > runtime::kMaxThreads) {
    refuse("--threads", fmt::format("a number from 1 to {}", runtime::kMaxThreads), text);
  }
  return threads;
}

CacheMode parse_cache_mode(std::string_view text) {
  if (const std::optional<CacheMode> mode = jit::parse_cache_mode(text)) return *mode;
  refuse("--cache-mode", "read-write, frozen, strict or off", text);
}

std::size_t parse_bytes(std::string_view option, std::string_view text) {
  using Unit = std::pair<char, double>;
  for (const auto& [suffix, bytes] : {Unit{'K', 0x1p10}, {'M', 0x1p20}, {'G', 0x1p30}}) {
    if (!text.ends_with(suffix)) continue;
    const double total = number_in<double>(text.substr(0, text.size() - 1)).value_or(0) * bytes;
    if (total >= 1 && total < 0x1p62) return static_cast<std::size_t>(total);
  }
  refuse(option, "a size above 0, such as 500M or 4G", text);
}

std::string parse_target(const std::string& text) {
  try {
    runtime::runtime_of_target(text).check_target(text);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
  return text == "host" ? "" : text;
}

std::string parse_path(std::string_view option, const std::string& text) {
  if (text.empty()) refuse(option, "a path", text);
  return text;
}

std::chrono::duration<double> parse_duration(std::string_view option, std::string_view text) {
  constexpr double kLongest = 1000.0 * 3600;
  using Unit = std::pair<std::string_view, double>;
  for (const auto& [suffix, seconds] :
       {Unit{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"", 1}}) {
    if (!text.ends_with(suffix)) continue;
    const auto count = number_in<double>(text.substr(0, text.size() - suffix.size()));
    if (count && *count > 0 && *count * seconds <= kLongest) {
      return std::chrono::duration<double>(*count * seconds);
    }
  }
  refuse(option, "a time such as 500ms, 10s or 2m, above 0 and up to 1000h", text);
}

Sizes parse_sizes(const std::vector<std::string>& assignments) {
  constexpr std::string_view kForm = "NAME=N, where N is a whole number";
  Sizes sizes;
  for (const auto& [name, text] : split("--size", kForm, assignments)) {
    const auto value = number_in<std::int64_t>(text);
    if (!value) refuse("--size", kForm, fmt::format("{}={}", name, text));
    sizes.emplace_back(name, *value);
  }
  return sizes;
}

std::vector<NamedFile> parse_named_files(std::string_view option,
                                         const std::vector<std::string>& assignments) {
  return split(option, "NAME=PATH", assignments);
}

}  // namespace kiln::cli
