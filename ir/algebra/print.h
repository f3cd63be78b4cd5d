// Expressions as text, for dumps and `explain`.
#pragma once

#include <functional>
#include <string>

#include "ir/expr.h"

namespace kiln::ir {

/// Gives the name of an index, size, stride, read, load or require node.
using Namer = std::function<std::string(const Expr&)>;

/// A large subexpression that is used more than once is printed once, after the rest.
std::string to_text(const Expr& expr, const Namer& name);

}  // namespace kiln::ir
