// Sums that depend on a maximum over the same axis, rewritten so that one pass can do both.
//
// With m(i) = max_over(j, a(i, j)), a sum over j of exp(a - m) * v * c, in which c does not move
// with j, becomes c * sum(j, w * v) with w = exp(a - m). That holds for any m, so m may be the
// maximum so far, provided that the sum is multiplied by exp(m_old - m_new) whenever it moves.
// The rewritten stages are right whether or not the schedule streams them.
#pragma once

#include "graph/graph.h"

namespace kiln::graph {

/// Call straight after adding a maximum: keeps the next number for its w.
void reserve_weights(Graph& graph, std::string name);

/// The stage that holds the w of maximum `running_max`.
inline int weights_of(int running_max) { return running_max + 1; }

/// Rewrites each maximum's sums, unless the full row is needed after the maximum anyway.
void prepare_streaming(Graph& graph);

}  // namespace kiln::graph
