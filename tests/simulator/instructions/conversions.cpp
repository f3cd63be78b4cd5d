// cvt and cvta.

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

std::optional<Rounding> integer_rounding(Decoder& d) {
  if (d.accept("rni")) return Rounding::kNearestEven;
  if (d.accept("rzi")) return Rounding::kZero;
  if (d.accept("rmi")) return Rounding::kDown;
  if (d.accept("rpi")) return Rounding::kUp;
  return std::nullopt;
}

double to_whole(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::kZero: return std::trunc(value);
    case Rounding::kDown: return std::floor(value);
    case Rounding::kUp: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

Word clamp_to(__int128_t value, Integer to) {
  return static_cast<Word>(std::clamp<__int128_t>(value, -__int128_t{to.sign}, to.mask - to.sign));
}

void between_integers(Decoder& d, Type to, Type from) {
  const Integer in(from.bits, from.is_signed());
  const Integer out(to.bits, to.is_signed());
  if (!d.accept("sat")) {
    const Formula formula = lanewise([=](Word a) { return out.extend(in.extend(a)); });
    d.compute(d.result(), d.sources(1, from), formula, {.rule = formula});
    return;
  }
  d.compute(d.result(), d.sources(1, from),
            lanewise([=](Word a) { return clamp_to(__int128_t{in.key(a)} - in.sign, out); }));
}

Formula integer_to_float(Decoder& d, Type to, Type from) {
  const Integer in(from.bits, from.is_signed());
  const std::optional<Rounding> rounding = d.rounding();
  if (!rounding) d.fail("a rounding mode is missing");
  return lanewise([=](Word a) {
    const bool negative = a & in.sign;
    return encode(negative, negative ? -in.extend(a) : in.extend(a), 0, to, *rounding);
  });
}

Formula float_to_integer(Decoder& d, Type to, Type from) {
  const Integer out(to.bits, to.is_signed());
  const std::optional<Rounding> rounding = integer_rounding(d);
  if (!rounding) d.fail("a rounding mode is missing");
  const bool flushes = d.accept("ftz");
  d.accept("sat");
  const Word for_nan = from.bits == 64 || to.bits == 64 ? out.extend(Word{1} << (to.bits - 1)) : 0;
  return lanewise([=](Word a) {
    const double value = to_whole(widen(flushes ? flush(a, from) : a, from), *rounding);
    if (std::isnan(value)) return for_nan;
    if (value >= 0x1p64) return out.mask - out.sign;
    if (value >= 0) return clamp_to(static_cast<Word>(value), out);
    return clamp_to(static_cast<int64_t>(std::max(value, -0x1p63)), out);
  });
}

Formula between_floats(Decoder& d, Type to, Type from) {
  const Type element = to.element();
  const std::optional<Rounding> whole = integer_rounding(d);
  const Rounding rounding =
      d.accept("rna") ? Rounding::kNearestAway : d.rounding().value_or(Rounding::kNearestEven);
  const bool flushes = d.accept("ftz");
  const bool saturates = d.accept("sat");
  const bool rectifies = d.accept("relu");
  const double greatest =
      d.accept("satfinite") ? widen(narrow(0x1p1000, element, Rounding::kZero), element) : HUGE_VAL;
  const auto convert = [=](Word a) {
    double value = widen(flushes && from == ptx::kF32 ? flush(a, from) : a, from);
    if (whole) value = to_whole(value, *whole);
    if (saturates) value = saturate(value);
    if (rectifies && value <= 0) value = 0;
    const Word bits = narrow(std::clamp(value, -greatest, greatest), element, rounding);
    return flushes && to == ptx::kF32 ? flush(bits, to) : bits;
  };
  if (to.elements == 1) return lanewise(convert);
  return lanewise([=](Word high, Word low) { return convert(high) << 16 | convert(low); });
}

void convert(Decoder& d) {
  const Type to = d.type();
  const Type from = d.type();
  if (!to.is_float() && !from.is_float()) return between_integers(d, to, from);
  const Formula formula = !from.is_float() ? integer_to_float(d, to, from)
                          : !to.is_float() ? float_to_integer(d, to, from)
                                           : between_floats(d, to, from);
  // The source's register may be wider than its type, and hold poison in the rest.
  const Word read = low_bits(from.bits);
  const Word lower = to.elements == 2 ? 0xffff : 0;
  const auto spread = [=](Word a, Word b) { return (a & read ? ~lower : 0) | (b ? lower : 0); };
  d.compute(d.result(), d.sources(to.elements, from), formula, {.rule = lanewise(spread)});
}

// Only shared addresses differ from their generic forms. Others may have been cut to 32 bits.
void convert_address(Decoder& d) {
  const bool to_generic = !d.accept("to");
  const Space space = d.accept("param") ? Space::kParameter : d.space();
  const bool may_be_cut = space == Space::kLocal || space == Space::kParameter;
  const bool windowed = space == Space::kShared || (may_be_cut && to_generic);
  const Word kept = low_bits(windowed ? 32 : 64);
  const Word added = windowed && to_generic ? window(space) : 0;
  d.compute(d.result(), d.sources(1, d.type()),
            lanewise([=](Word a) { return (a & kept) | added; }));
}

void test_space(Decoder& d) {
  const Word wanted = window(d.space());
  d.compute(d.result(), d.sources(1, ptx::kB64),
            lanewise([=](Word a) { return (a ^ wanted) >> kWindowShift == 0; }));
}

}  // namespace

bool decode_conversion(Decoder& d) {
  if (d.opcode == "cvt")
    convert(d);
  else if (d.opcode == "cvta")
    convert_address(d);
  else if (d.opcode == "isspacep")
    test_space(d);
  else
    return false;
  return true;
}

}  // namespace simulator
