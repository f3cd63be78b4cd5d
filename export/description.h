// The tables from which an exported kernel checks a call: see export/runtime/description.h.
#pragma once

#include <cstddef>
#include <vector>

#include "export/interface.h"
#include "export/record.h"
#include "ir/formulas.h"

namespace kiln::exporting {

struct Description {
  /// kiln_description and kiln_size_tables.
  std::vector<Record> records;
  std::size_t step_count = 0;
};

/// `formulas` knows the kernel's constant sizes. The steps that it has already keep their numbers.
Description describe(const Interface& interface, ir::Formulas formulas);

}  // namespace kiln::exporting
