// Constant folding of whole stages: those that depend only on the constant inputs, and on sizes
// that are known by then, run when the inputs are bound. planner/constant_tables.h folds the rest.
//
// A stage that calls read is folded only if they then read no more bytes than they would have. So
// dequantised weights, broadcasts and outer products are not.
#pragma once

#include <span>

#include "planner/placements.h"
#include "planner/related_sums.h"

namespace kiln::planner {

struct ScheduledGraph;

// Below, `packer` is null, or the plan of the code that has bound the constants already. Nothing is
// folded for calls that it has not folded.

/// Puts in memory the costly tensors that will be folded, which inlining would otherwise hand to
/// calls that read a part of them.
Placements keep_costly_constants(const Problem& problem, const Graph& graph, Placements placements,
                                 const ScheduledGraph* packer);

/// Sets Stage::prepared, in a graph in which nothing has been merged yet.
Graph fold_stages(Graph graph, const Problem& problem, const Placements& placements,
                  std::span<const JointSums> joints, const ScheduledGraph* packer);

/// Whether binding tells every size that these mention. Without constant inputs there is no
/// binding.
bool is_known_when_bound(const Graph& graph, std::span<const Expr> roots);

/// Whether part of a stage's expression has a value at binding, for each point of the axes it uses.
bool can_be_prepared(const Graph& graph, const Stage& stage, const Expr& expr);

/// Whether it can, is a computed float, and is better read from a table of those values.
bool is_foldable(const Problem& problem, const Graph& graph, const Stage& stage, const Expr& expr);

/// Whether it makes wide values of narrow constants, as dequantising does. Calls do that, since a
/// copy that binding made would be larger than the constants.
bool widens_constants(const Graph& graph, const Expr& expr);

/// How many values part of a stage's expression typically has.
double distinct_values(const Problem& problem, const Stage& stage, const Expr& expr);

}  // namespace kiln::planner
