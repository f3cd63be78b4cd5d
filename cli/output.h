// Results, for people and as JSON.
#pragma once

#include <kiln/kernel.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kiln::cli {

struct Field;
using Fields = std::vector<Field>;

struct Field {
  std::string name;
  std::variant<std::nullptr_t, bool, std::int64_t, double, std::string, Sizes,
               std::vector<std::int64_t>, std::vector<Fields>>
      value;
};

/// Prints one object, on one line.
void print_json(const Fields& fields);

/// With three digits and a unit that suits, such as "17.5 ms".
std::string time_text(double seconds);

/// Such as "17 KiB" or "1 GiB".
std::string bytes_text(std::int64_t bytes);

/// Such as "1 trial" or "12 trials".
std::string counted(std::int64_t count, std::string_view noun);

/// With control characters as escapes, so that it stays on its line and cannot drive a terminal.
std::string one_line(std::string_view text);

/// On one line, such as "matmul.kiln (M = 512, K = 768)".
std::string title(const std::string& file, const Sizes& sizes);

}  // namespace kiln::cli
