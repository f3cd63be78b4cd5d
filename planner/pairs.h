// Sums of products of small integers, taken two or four terms at a time.
#pragma once

#include "planner/sizes.h"

namespace kiln::planner {

/// A matrix unit repays its start only on a tile with this many rows, and a sum of this many fours.
inline constexpr int kFewestMatrixRows = 9;
inline constexpr int kFewestMatrixTerms = 32;

/// Shortens the last reduced axis of each such sum, where the machine gains by it. Its term becomes
/// the `dot` of two `pair`s, which are then operands like any others, to be packed and shared.
Graph pair_terms(Graph graph, const Machine& machine);

/// Bytes multiply only as unsigned by signed. If both are of one kind, one is moved by 128, and the
/// term is `dot - excess`. This gives that excess, which depends on the other alone, or nothing.
Expr excess_of(const Expr& term);

/// The `dot` of bytes in a term, without any excess, or nothing.
Expr byte_product_in(const Expr& term);

/// How many of the program's terms each value of an operand holds.
int terms_in(const Expr& operand);

}  // namespace kiln::planner
