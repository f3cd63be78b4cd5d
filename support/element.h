// Single elements of any type, at any alignment.
#pragma once

#include <kiln/dtype.h>
#include <kiln/visibility.h>

#include <cstdint>

namespace kiln {

/// Exact, except for an integer beyond 2^53.
double load_float(const void* element, DType type);

/// For an integer type or bool. A u64 gives its bits.
KILN_API std::int64_t load_integer(const void* element, DType type);

/// These convert as the language's `cast` does.
KILN_API void store_float(double value, void* element, DType type);
KILN_API void store_integer(std::int64_t value, void* element, DType type);
/// From an element of any type to one of any other.
void convert_element(const void* from, DType from_type, void* to, DType to_type);

}  // namespace kiln
