#pragma once

#include <kiln/visibility.h>

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace kiln {

/// The type of a tensor's elements. `boolean` is spelled `bool` in text and takes one byte.
enum class DType : std::uint8_t { f64, f32, f16, bf16, i64, i32, i16, u16, i8, u8, boolean };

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

/// The type's name in the text form.
KILN_API std::string_view to_string(DType type);

/// The bytes that one element takes in memory.
KILN_API std::size_t size_of(DType type);

}  // namespace kiln
