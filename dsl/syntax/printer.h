// The text form, from the surface syntax.
#pragma once

#include <string>

#include "dsl/syntax/ast.h"

namespace kiln::ast {

std::string to_text(const Program& program);

// For messages. They shorten what is long.
std::string describe(const NodePtr& node);
/// Such as "[M, K / 2]".
std::string describe(const Nodes& shape);
/// Such as "f32[M, K / 2]".
std::string describe(const Tensor& tensor);

}  // namespace kiln::ast
