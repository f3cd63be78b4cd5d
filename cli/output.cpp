#include "cli/output.h"

#include <fmt/core.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "runtime/sizes.h"

namespace kiln::cli {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const auto& value) { return Json(value); }

Json json_of(const Sizes& sizes) {
  Json object = Json::object();
  for (const auto& [name, value] : sizes) object[name] = value;
  return object;
}

Json json_of(const Fields& fields);

Json json_of(const std::vector<Fields>& objects) {
  Json array = Json::array();
  for (const Fields& fields : objects) array.push_back(json_of(fields));
  return array;
}

Json json_of(const Fields& fields) {
  Json object;
  for (const auto& [name, value] : fields) {
    object[name] = std::visit([](const auto& held) { return json_of(held); }, value);
  }
  return object;
}

}  // namespace

void print_json(const Fields& fields) {
  // A path need not be valid UTF-8, but JSON must be.
  std::cout << json_of(fields).dump(-1, ' ', false, Json::error_handler_t::replace) << '\n'
            << std::flush;
}

std::string time_text(double seconds) {
  double value = seconds * 1e9;
  for (const char* unit : {"ns", "us", "ms"}) {
    if (value < 999.5) return fmt::format("{:.3g} {}", value, unit);
    value /= 1000;
  }
  return fmt::format("{:.2f} s", seconds);
}

std::string bytes_text(std::int64_t bytes) {
  double value = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB"}) {
    if (value < 999.5) return fmt::format("{:.3g} {}", value, unit);
    value /= 1024;
  }
  return fmt::format("{:.3g} GiB", value);
}

std::string counted(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string one_line(std::string_view text) {
  std::string line;
  for (const unsigned char c : text) {
    line +=
        c < ' ' || c == 0x7f ? fmt::format("\\x{:02x}", c) : std::string(1, static_cast<char>(c));
  }
  return line;
}

std::string title(const std::string& file, const Sizes& sizes) {
  return one_line(sizes.empty() ? file : fmt::format("{} ({})", file, runtime::to_text(sizes)));
}

}  // namespace kiln::cli
