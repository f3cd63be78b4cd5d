// The rewrite rules that need facts: deciding comparisons and clamps, and dividing sums.
#pragma once

#include "ir/algebra/build.h"
#include "ir/algebra/facts.h"

namespace kiln::ir {

/// Gives expressions that are equal to its input wherever `facts` hold, which must outlive it.
Rewriter simplifying(const Facts& facts);

inline Expr simplify(const Expr& expr, const Facts& facts = {}) { return simplifying(facts)(expr); }

}  // namespace kiln::ir
