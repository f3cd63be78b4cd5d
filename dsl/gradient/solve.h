// Inverting a read: which values of its indices reach a given element?
#pragma once

#include "dsl/gradient/graph.h"

namespace kiln::gradient {

/// For all values of `scope`, `term` is added to the element that `read` reads.
struct Flow {
  Numbers scope;
  Expr read;
  Masked term;
};

/// A share of a flow as its target sees it: `term`, summed over `summed`, wherever `selection`
/// holds. All are in terms of the target's own indices and of the digits.
struct Gather {
  Numbers summed = {};
  Masked term = {};
  /// The term is valid whether or not this holds.
  Mask selection = {};
  /// Indices that stand for a quotient or a remainder of the target's, or of earlier digits. A sum
  /// that has them as dimensions reads at linear positions, which the compiler does best with.
  std::vector<std::pair<int, Expr>> digits = {};
};

/// Gathers that add up to the flow, or nothing if a position depends on data or is too tangled.
/// Positions may be built of sums, multiples, quotients, remainders, and choices such as clamps.
std::optional<std::vector<Gather>> solve(Graph& graph, const Flow& flow);

/// The same integer in a normal form.
Expr normalised(const Expr& integer);

}  // namespace kiln::gradient
