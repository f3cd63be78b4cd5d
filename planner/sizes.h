// The graph's shapes as numbers, at the typical sizes that a schedule is made for.
#pragma once

#include "graph/graph.h"
#include "planner/problem.h"

namespace kiln::planner {

using graph::Axis;
using graph::Component;
using graph::find_all;
using graph::Graph;
using graph::reads_in;
using graph::Reduction;
using graph::Result;
using graph::Role;
using graph::Stage;
using ir::Expr;
using ir::Op;

/// A number of elements along each axis of a stage.
using Widths = std::vector<std::int64_t>;

/// The value of arithmetic on sizes.
std::int64_t typical_value(const Problem& problem, const Expr& expr);
/// None is below 1.
Widths typical_extents(const Problem& problem, const Stage& stage);
double typical_elements(const Problem& problem, const graph::Tensor& tensor);

/// About how many elements apart in memory the reads of neighbours along `axis` are; infinite if
/// that depends on data. The tensor's dimension `inner` is the contiguous one.
double typical_stride(const Problem& problem, const Graph& graph, const Expr& read, int inner,
                      int axis);

}  // namespace kiln::planner
