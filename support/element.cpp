#include "support/element.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "support/fail.h"
#include "support/half.h"
#include "support/types.h"

namespace kiln {
namespace {

template <typename T>
T load(const void* element) {
  T value;
  std::memcpy(&value, element, sizeof value);
  return value;
}

template <typename T>
void store(T value, void* element) {
  std::memcpy(element, &value, sizeof value);
}

// Folds the bits that a double cannot hold into the last one that it can, so that rounding the
// result to a narrower float gives what rounding the integer would.
double round_to_odd(long double value) {
  constexpr std::uint64_t kExcess = (1U << 11) - 1;
  auto magnitude = static_cast<std::uint64_t>(std::fabs(value));
  if (std::bit_width(magnitude) > 53 && (magnitude & kExcess) != 0) {
    magnitude = (magnitude & ~kExcess) | (kExcess + 1);
  }
  return value < 0 ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

void store_as_float(long double integer, void* element, DType type) {
  store_float(type == f64 ? static_cast<double>(integer) : round_to_odd(integer), element, type);
}

}  // namespace

double load_float(const void* element, DType type) {
  switch (type) {
    case f64: return load<double>(element);
    case f32: return load<float>(element);
    case f16: return from_f16(load<std::uint16_t>(element));
    case bf16: return from_bf16(load<std::uint16_t>(element));
    default: return static_cast<double>(number_of(type, load_integer(element, type)));
  }
}

std::int64_t load_integer(const void* element, DType type) {
  switch (type) {
    case i64:
    case u64: return load<std::int64_t>(element);
    case u32: return load<std::uint32_t>(element);
    case i32: return load<std::int32_t>(element);
    case i16: return load<std::int16_t>(element);
    case u16: return load<std::uint16_t>(element);
    case i8: return load<std::int8_t>(element);
    case u8: return load<std::uint8_t>(element);
    case boolean: return load<std::uint8_t>(element) != 0 ? 1 : 0;
    default: internal_error("a float was loaded as an integer");
  }
}

void store_float(double value, void* element, DType type) {
  switch (type) {
    case f64: store(value, element); break;
    case f32: store(static_cast<float>(value), element); break;
    case f16: store(to_f16(value), element); break;
    case bf16: store(to_bf16(value), element); break;
    case boolean: store(value != 0, element); break;
    default: store_integer(saturate_to(type, value), element, type);
  }
}

void store_integer(std::int64_t value, void* element, DType type) {
  switch (type) {
    case f64:
    case f32:
    case f16:
    case bf16: store_as_float(value, element, type); break;
    case i64:
    case u64: store(value, element); break;
    case i32:
    case u32: store(static_cast<std::uint32_t>(value), element); break;
    case i16:
    case u16: store(static_cast<std::uint16_t>(value), element); break;
    case i8:
    case u8: store(static_cast<std::uint8_t>(value), element); break;
    case boolean: store(value != 0, element); break;
  }
}

void convert_element(const void* from, DType from_type, void* to, DType to_type) {
  if (is_float(from_type)) return store_float(load_float(from, from_type), to, to_type);
  const std::int64_t value = load_integer(from, from_type);
  if (!is_float(to_type)) return store_integer(value, to, to_type);
  store_as_float(number_of(from_type, value), to, to_type);
}

}  // namespace kiln
