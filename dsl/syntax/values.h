// The elements of a constant, in the text form: `[[1, 2], [3, 4]]`.
#pragma once

#include <kiln/buffer.h>

#include <string>
#include <string_view>

#include "dsl/lexer.h"

namespace kiln::ast {

/// Reads one list in brackets for each dimension. `name` is the constant's, for errors.
Array parse_values(Lexer& lexer, std::string_view name, DType type, const Dims& shape);

/// Text that parse_values() reads. It breaks long lines, inside its brackets.
std::string values_text(const Array& values);

/// Whether they have the same type, shape and bits, except that all NaNs are alike.
bool same_values(const Array& a, const Array& b);

}  // namespace kiln::ast
