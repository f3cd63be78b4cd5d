// The loops of a random program.
#pragma once

#include <functional>

#include "tests/programs/random_terms.h"

namespace kiln::testing {

/// Writes something random that depends on a term, and gives its value, which may have other axes.
using RandomShape = std::function<Term(const Term&)>;

/// Writes an `iterate` that starts from `x`, and gives one of its results. Any others may be
/// outputs.
Term write_random_loop(Dice& dice, ProgramWriter& writer, RandomTerms& terms, const Term& x,
                       const RandomShape& shape);

}  // namespace kiln::testing
