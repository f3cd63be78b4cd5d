#include "support/types.h"

#include <array>
#include <cmath>
#include <limits>

namespace kiln {
namespace {

struct TypeFacts {
  std::string_view name;
  std::size_t bytes;
  std::int64_t lowest;
  std::int64_t highest;
};

template <typename T>
constexpr TypeFacts integer(std::string_view name) {
  return {name, sizeof(T), std::numeric_limits<T>::min(),
          static_cast<std::int64_t>(std::numeric_limits<T>::max())};
}

// In the order of DType.
constexpr std::array<TypeFacts, std::size(kAllTypes)> kTypes = {{
    {"f64", 8, 0, 0},
    {"f32", 4, 0, 0},
    {"f16", 2, 0, 0},
    {"bf16", 2, 0, 0},
    integer<std::int64_t>("i64"),
    integer<std::int32_t>("i32"),
    integer<std::int16_t>("i16"),
    integer<std::uint16_t>("u16"),
    integer<std::int8_t>("i8"),
    integer<std::uint8_t>("u8"),
    {"bool", 1, 0, 1},
    integer<std::uint32_t>("u32"),
    integer<std::uint64_t>("u64"),
}};

const TypeFacts& facts(DType type) { return kTypes.at(static_cast<std::size_t>(type)); }

}  // namespace

std::string_view to_string(DType type) { return facts(type).name; }
std::size_t size_of(DType type) { return facts(type).bytes; }
std::int64_t lowest_integer(DType type) { return facts(type).lowest; }
std::int64_t highest_integer(DType type) { return facts(type).highest; }

std::int64_t saturate_to(DType type, double value) {
  if (type == boolean) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest_integer(type))) return lowest_integer(type);
  if (value >= static_cast<double>(highest_number(type))) return highest_integer(type);
  return type == u64 ? static_cast<std::int64_t>(static_cast<std::uint64_t>(value))
                     : static_cast<std::int64_t>(value);
}

std::string integer_text(DType type, std::int64_t integer) {
  return type == u64 ? std::to_string(static_cast<std::uint64_t>(integer))
                     : std::to_string(integer);
}

std::optional<DType> parse_dtype(std::string_view name) {
  for (std::size_t n = 0; n < kTypes.size(); ++n) {
    if (kTypes[n].name == name) return static_cast<DType>(n);
  }
  return std::nullopt;
}

}  // namespace kiln
