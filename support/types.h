// Facts about element types that every layer needs.
#pragma once

#include <kiln/dtype.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kiln {

inline constexpr DType kAllTypes[] = {f64, f32, f16, bf16, i64, u64,    i32,
                                      u32, i16, u16, i8,   u8,  boolean};

constexpr bool is_float(DType type) {
  return type == f64 || type == f32 || type == f16 || type == bf16;
}

/// Whether it is an unsigned type with arithmetic of its own.
constexpr bool is_wide_unsigned(DType type) { return type == u32 || type == u64; }

/// The type in which arithmetic on a stored `type` is done.
constexpr DType arithmetic_type(DType type) {
  if (type == f64 || type == i64 || is_wide_unsigned(type)) return type;
  return is_float(type) ? f32 : i32;
}

/// The number that an integer of this type stands for. An std::int64_t holds a u64 as its bits, so
/// compare such integers only through this. A long double holds them all exactly.
constexpr long double number_of(DType type, std::int64_t integer) {
  return type == u64 ? static_cast<long double>(static_cast<std::uint64_t>(integer))
                     : static_cast<long double>(integer);
}

/// The least and greatest value of an integer type or of bool. The greatest u64 has the bits of -1.
std::int64_t lowest_integer(DType type);
std::int64_t highest_integer(DType type);
inline long double highest_number(DType type) { return number_of(type, highest_integer(type)); }

/// A float as `cast` makes it one of those types.
std::int64_t saturate_to(DType type, double value);

/// The decimal digits of an integer of this type.
std::string integer_text(DType type, std::int64_t integer);

std::optional<DType> parse_dtype(std::string_view name);

}  // namespace kiln
