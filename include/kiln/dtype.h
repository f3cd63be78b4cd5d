/// @file
/// The types of elements.
#pragma once

#include <kiln/visibility.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kiln {

/// The type of a tensor's elements.
enum class DType : std::uint8_t {
  f64,      ///< IEEE 754's 64-bit float.
  f32,      ///< IEEE 754's 32-bit float.
  f16,      ///< IEEE 754's 16-bit float. Arithmetic on it is done in f32.
  bf16,     ///< bfloat16, the upper half of an f32. Arithmetic on it is done in f32.
  i64,      ///< A signed 64-bit integer, as indices and sizes are.
  i32,      ///< A signed 32-bit integer.
  i16,      ///< A signed 16-bit integer.
  u16,      ///< An unsigned 16-bit integer.
  i8,       ///< A signed 8-bit integer.
  u8,       ///< An unsigned 8-bit integer.
  boolean,  ///< A truth value, in one byte. It is spelled `bool` in text.
  u32,      ///< An unsigned 32-bit integer. Arithmetic on it wraps at 32 bits.
  u64,      ///< An unsigned 64-bit integer.
};

/// @name Short names
/// @{

/// Short for the DType of this name.
inline constexpr DType f64 = DType::f64;
inline constexpr DType f32 = DType::f32;
inline constexpr DType f16 = DType::f16;
inline constexpr DType bf16 = DType::bf16;
inline constexpr DType i64 = DType::i64;
inline constexpr DType i32 = DType::i32;
inline constexpr DType i16 = DType::i16;
inline constexpr DType u16 = DType::u16;
inline constexpr DType i8 = DType::i8;
inline constexpr DType u8 = DType::u8;
inline constexpr DType boolean = DType::boolean;
inline constexpr DType u32 = DType::u32;
inline constexpr DType u64 = DType::u64;
/// @}

/// The type's name in the text form.
KILN_API std::string_view to_string(DType type);

/// The bytes that one element takes in memory.
KILN_API std::size_t size_of(DType type);

}  // namespace kiln
