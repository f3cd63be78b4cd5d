// From a program to the graph that is differentiated.
#pragma once

#include "dsl/gradient/graph.h"
#include "dsl/syntax/ast.h"

namespace kiln::gradient {

/// `varying` has the positions of the inputs whose gradients are wanted.
Graph split(const ast::Program& program, const Numbers& varying);

/// Whether a scatter plainly writes no position twice.
bool is_injective(const Stage& scatter);

}  // namespace kiln::gradient
