// The user's word that a combiner is associative, and a test of it.
#pragma once

#include "dsl/place.h"
#include "dsl/syntax/ast.h"

namespace kiln::ast {

/// The components of a custom reduction, with its combiner marked as associative. Refuses it if, on
/// sample values, results depend on the grouping by more than their rounding. The message has the
/// values.
Nodes mark_associative(const Nodes& components, const Place& place);

}  // namespace kiln::ast
