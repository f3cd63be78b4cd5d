// The tables from which the runtime checks a call: see runtime/description.h.
#pragma once

#include "export/formulas.h"
#include "export/interface.h"

namespace kiln::exporting {

/// The record holds the steps that `formulas` had before, and those that this adds.
Record describe(const Interface& interface, Formulas& formulas);

}  // namespace kiln::exporting
