// Facts about element types that every layer needs.
#pragma once

#include <kiln/dtype.h>

#include <cstdint>
#include <optional>
#include <string_view>

namespace kiln {

constexpr bool is_float(DType type) {
  return type == f64 || type == f32 || type == f16 || type == bf16;
}

/// The type in which arithmetic on a stored `type` is done.
constexpr DType arithmetic_type(DType type) {
  if (type == f64 || type == i64) return type;
  return is_float(type) ? f32 : i32;
}

/// The least and greatest value of an integer type or of bool.
std::int64_t lowest_integer(DType type);
std::int64_t highest_integer(DType type);

/// A float as `cast` makes it one of those types.
std::int64_t saturate_to(DType type, double value);

std::optional<DType> parse_dtype(std::string_view name);

}  // namespace kiln
