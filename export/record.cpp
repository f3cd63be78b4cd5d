#include "export/record.h"

#include <fmt/core.h>

#include <limits>

namespace kiln::exporting {
namespace {

void append_item(std::string& list, std::string_view item) {
  if (!list.empty()) list += ", ";
  list += item;
}

// `escape` spells a byte by its number.
std::string quoted(std::string_view text, const auto& escape) {
  std::string result = "\"";
  for (const unsigned char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '?';
    result += is_plain ? std::string(1, static_cast<char>(c)) : escape(c);
  }
  return result + '"';
}

std::string c_fields(const Row& row) {
  std::string fields;
  for (const auto& field : row) {
    if (const auto* text = std::get_if<std::string>(&field)) {
      append_item(fields, quoted(*text, [](int c) { return fmt::format("\\{:03o}", c); }));
    } else {
      const std::int64_t number = std::get<std::int64_t>(field);
      append_item(fields, number == std::numeric_limits<std::int64_t>::min()
                              ? "INT64_MIN"
                              : std::to_string(number));
    }
  }
  return fields;
}

class LlvmWriter {
 public:
  explicit LlvmWriter(const Record& record) : stem_(record.name) {
    Struct whole = struct_of(record.head);
    for (const Table& table : record.tables) {
      whole.add("i64", std::to_string(table.rows.size()));
      whole.add("ptr", array_of(table));
    }
    text += fmt::format("@{} = constant {}\n", record.name, whole.typed());
  }

  std::string text;

 private:
  struct Struct {
    void add(std::string_view type, std::string_view value) {
      append_item(types, type);
      append_item(values, fmt::format("{} {}", type, value));
    }
    [[nodiscard]] std::string typed() const { return fmt::format("{{{}}} {{{}}}", types, values); }

    std::string types;
    std::string values;
  };

  std::string global(const std::string& value) {
    const std::string name = fmt::format("@{}.{}", stem_, globals_++);
    text += fmt::format("{} = private unnamed_addr constant {}\n", name, value);
    return name;
  }

  Struct struct_of(const Row& row) {
    Struct result;
    for (const auto& field : row) {
      if (const auto* words = std::get_if<std::string>(&field)) {
        const std::string bytes =
            quoted(*words + '\0', [](int c) { return fmt::format("\\{:02X}", c); });
        result.add("ptr", global(fmt::format("[{} x i8] c{}", words->size() + 1, bytes)));
      } else {
        result.add("i64", std::to_string(std::get<std::int64_t>(field)));
      }
    }
    return result;
  }

  std::string array_of(const Table& table) {
    if (table.rows.empty()) return "null";
    Struct element;
    std::string elements;
    for (const Row& row : table.rows) append_item(elements, (element = struct_of(row)).typed());
    return global(fmt::format("[{} x {{{}}}] [{}]", table.rows.size(), element.types, elements));
  }

  std::string stem_;
  int globals_ = 0;
};

}  // namespace

std::string as_c(const Record& record) {
  std::string text;
  std::string fields = c_fields(record.head);
  for (int number = 0; const Table& table : record.tables) {
    if (table.rows.empty()) {
      fields += ",\n    0, NULL";
      continue;
    }
    const std::string name = fmt::format("{}_{}", record.name, number++);
    fields += fmt::format(",\n    {}, {}", table.rows.size(), name);
    text += fmt::format("static const {} {}[] = {{\n", table.type, name);
    for (const Row& row : table.rows) text += fmt::format("    {{{}}},\n", c_fields(row));
    text += "};\n";
  }
  return text + fmt::format("const {} {} = {{\n    {}}};\n", record.type, record.name, fields);
}

std::string as_llvm(const Record& record) { return LlvmWriter(record).text; }

}  // namespace kiln::exporting
