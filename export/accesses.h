// What ir::check_accesses() asks of given sizes, as formulas for any sizes.
#pragma once

#include "export/formulas.h"
#include "ir/program.h"

namespace kiln::exporting {

/// The runtime's table of Access, without those that are plainly safe.
Table access_table(const ir::Program& program, Formulas& formulas);

}  // namespace kiln::exporting
