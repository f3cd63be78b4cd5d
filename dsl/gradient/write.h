// From the graph back to the surface syntax, through its checked constructors.
#pragma once

#include <kiln/program.h>

#include "dsl/gradient/graph.h"
#include "dsl/syntax/ast.h"

namespace kiln::gradient {

/// The program from the graph's inputs to its outputs. Every value has the type that it has here.
Program write_program(const Graph& graph);

/// The graph's outputs, as tensors that read those of `original` wherever a stage is one of them.
std::vector<Tensor> write_tensors(const Graph& graph, const ast::Program& original);

}  // namespace kiln::gradient
