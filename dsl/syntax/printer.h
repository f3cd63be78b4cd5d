// The text form, from the surface syntax.
#pragma once

#include <cstdint>
#include <string>

#include "dsl/syntax/ast.h"

namespace kiln::ast {

/// About 16 MB of text.
inline constexpr std::int64_t kMostPrintedValues = std::int64_t{1} << 20;

/// The values of the smallest constants are written, up to `most_values` in all.
std::string to_text(const Program& program, std::int64_t most_values = kMostPrintedValues);

// For messages. They shorten what is long.
std::string describe(const NodePtr& node);
/// Such as "[M, K / 2]".
std::string describe(const Nodes& shape);
/// Such as "f32[M, K / 2]".
std::string describe(const Tensor& tensor);

}  // namespace kiln::ast
