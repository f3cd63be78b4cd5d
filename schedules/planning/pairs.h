// Sums of products of small integers, taken two or four terms at a time.
#pragma once

#include "schedules/planning/layout.h"

namespace kiln::schedules {

/// Shortens the last reduced axis of each such sum, where the machine gains by it. Its term becomes
/// the `dot` of two `pair`s, which are then operands like any others, to be packed and shared.
void pair_terms(Layout& layout);

/// Bytes multiply only as unsigned by signed. If both are of one kind, one is moved by 128, and the
/// term is `dot - excess`. This gives that excess, which depends on the other alone, or nothing.
Expr excess_of(const Expr& term);

/// How many of the program's terms each value of an operand holds.
int terms_in(const Expr& operand);

}  // namespace kiln::schedules
