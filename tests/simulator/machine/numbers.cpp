#include "tests/simulator/machine/numbers.h"

#include <algorithm>

namespace simulator {
namespace {

struct Format {
  explicit Format(ptx::Type type)
      : exponent_bits(type.bits == 64               ? 11
                      : type.element() == ptx::kF16 ? 5
                                                    : 8),
        padding(type.kind == ptx::Type::kTensorFloat ? 13 : 0),
        fraction_bits(type.bits - 1 - exponent_bits - padding) {}

  Word infinity() const { return low_bits(exponent_bits) << fraction_bits; }
  Word with_sign(bool negative, Word magnitude) const {
    return (magnitude | Word{negative} << (exponent_bits + fraction_bits)) << padding;
  }

  int exponent_bits;
  int padding;
  int fraction_bits;
};

}  // namespace

Word encode(bool negative, Word magnitude, int exponent, ptx::Type type, Rounding rounding) {
  const Format format(type);
  if (magnitude == 0) return format.with_sign(negative, 0);
  const int leading_zeros = std::countl_zero(magnitude);
  const int least = 2 - (1 << (format.exponent_bits - 1));
  const int top = exponent + 63 - leading_zeros;
  const int binade = std::max(top, least);

  // The high word is what the format keeps, and the low word the fraction of its last place.
  const int dropped = std::min(63 - format.fraction_bits + binade - top, 66);
  const __uint128_t split = (__uint128_t{magnitude << leading_zeros} << 64) >> dropped;
  const Word kept = static_cast<Word>(split >> 64);
  const Word rest = static_cast<Word>(split);
  constexpr Word kHalf = Word{1} << 63;

  const bool nearest = rounding == Rounding::kNearestEven || rounding == Rounding::kNearestAway;
  const bool outwards = rounding == (negative ? Rounding::kDown : Rounding::kUp);
  const bool tie_goes_up = rounding == Rounding::kNearestAway || (kept & 1);
  const bool up = nearest ? rest > kHalf || (rest == kHalf && tie_goes_up) : outwards && rest != 0;

  // The leading one of a normal number, and a carry out of it, add to the exponent field.
  const Word bits = (static_cast<Word>(binade - least) << format.fraction_bits) + kept + up;
  return format.with_sign(negative, std::min(bits, format.infinity() - !(nearest || outwards)));
}

Word narrow(double value, ptx::Type type, Rounding rounding) {
  if (type.bits == 64) return bits_of(value);
  if (type == ptx::kF32 && rounding == Rounding::kNearestEven) {
    return bits_of(static_cast<float>(value));
  }
  const Format format(type);
  if (std::isnan(value)) {
    return format.with_sign(false, format.infinity() | low_bits(format.fraction_bits));
  }
  if (std::isinf(value)) return format.with_sign(value < 0, format.infinity());
  const Word bits = bits_of(value);
  const int field = static_cast<int>((bits >> 52) & 0x7ff);
  const Word magnitude = (bits & low_bits(52)) | Word{field != 0} << 52;
  return encode(std::signbit(value), magnitude, std::max(field, 1) - 1075, type, rounding);
}

}  // namespace simulator
