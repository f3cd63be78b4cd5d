// Single elements of any type, at any alignment.
#pragma once

#include <kiln/dtype.h>
#include <kiln/visibility.h>

#include <cstdint>

namespace kiln {

/// Exact, except for an i64 beyond 2^53.
double load_float(const void* element, DType type);

/// For an integer type or bool.
KILN_API std::int64_t load_integer(const void* element, DType type);

/// These convert as the language's `cast` does.
KILN_API void store_float(double value, void* element, DType type);
KILN_API void store_integer(std::int64_t value, void* element, DType type);

}  // namespace kiln
