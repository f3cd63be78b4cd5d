// Constant data for the runtime, which can be written as C or as LLVM IR.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace kiln::exporting {

/// A struct whose fields are all int64_t or `const char*`.
using Row = std::vector<std::variant<std::int64_t, std::string>>;

/// Two fields of a record: a count, and a pointer to so many structs of the C type `type`.
struct Table {
  std::string type;
  std::vector<Row> rows = {};
};

/// A global constant `name`, of the C type `type`, with the fields of `head` and then the tables.
struct Record {
  std::string type;
  std::string name;
  Row head;
  std::vector<Table> tables;
};

std::string as_c(const Record& record);
std::string as_llvm(const Record& record);

}  // namespace kiln::exporting
