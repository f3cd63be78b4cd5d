// Making guarded reads safe to evaluate on every lane.
#pragma once

#include "schedules/graph/graph.h"

namespace kiln::schedules {

/// The guard of one operand of `node`, given the operand before it, if the node guards it at all.
Expr guard_of_operand(Op node, std::size_t operand, const Expr& first);

/// That one coordinate is inside its dimension.
Expr is_inside(const Expr& position, const Expr& extent);

/// Whether it can be evaluated wherever `facts` hold, with no access outside a tensor and no check.
bool is_safe(const Expr& expr, const Graph& graph, const ir::Facts& facts);

/// Turns each read into a load. One that is safe only under its guards gets them as its predicate,
/// and so does each `require`.
Expr predicate_reads(const Expr& expr, const Graph& graph, const ir::Facts& facts);

}  // namespace kiln::schedules
