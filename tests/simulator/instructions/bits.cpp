// Instructions that move, mask and choose bits. Poison follows each bit through them, since one
// register often holds a written element beside an unwritten one.

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

void move(Decoder& d) {
  const Type type = d.type();
  const size_t results = std::max<size_t>(d.operand(0).items.size(), 1);
  const size_t parts = std::max<size_t>(d.operand(1).items.size(), 1);
  const int bits = type.bits / static_cast<int>(results * parts);
  const Type part = results * parts == 1 ? type : Type{Type::kBits, bits};
  const std::vector<Register> into = d.list(0, part, 1, 4);
  const std::vector<Register> from = d.list(1, parts == 1 ? type : part, 1, 4);
  d.builder.last().renames = results * parts == 1 && d.operand(0).name != "_";
  if (parts > 1) {
    const Formula pack = parts == 2 ? lanewise([=](Word a, Word b) { return a | b << bits; })
                                    : lanewise([=](Word a, Word b, Word c, Word e) {
                                        return a | b << bits | c << 2 * bits | e << 3 * bits;
                                      });
    d.compute(into[0], from, pack, {.rule = pack});
    return;
  }
  int shift = 0;
  for (Register result : into) {
    const Formula unpack = lanewise([=](Word a) { return a >> shift; });
    d.compute(result, from, unpack, {.rule = unpack});
    shift += bits;
  }
}

Word look_up(Word a, Word b, Word c, Word table) {
  Word result = 0;
  for (int row = 0; row < 8; ++row) {
    result |= -((table >> row) & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

Word permute(Word a, Word b, Word selectors) {
  const Word bytes = a | b << 32;
  Word result = 0;
  for (int i = 0; i < 4; ++i) {
    const Word selector = selectors >> 4 * i;
    const Word byte = (bytes >> 8 * (selector & 7)) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

Word shift_right(Word extended, Word count, bool is_signed) {
  if (is_signed) return static_cast<int64_t>(extended) >> std::min<Word>(count, 63);
  return count < 64 ? extended >> count : 0;
}

void shift(Decoder& d) {
  const Type type = d.type();
  const Integer integer(type.bits, type.is_signed());
  const Formula formula =
      d.opcode == "shl" ? lanewise([](Word a, Word count) { return count < 64 ? a << count : 0; })
                        : lanewise([=](Word a, Word count) {
                            return shift_right(integer.extend(a), count, integer.sign);
                          });
  d.compute(d.result(), {d.source(1, type), d.source(2, ptx::kB32)}, formula, {1});
}

void funnel_shift(Decoder& d) {
  const bool left = d.choose({"l", "r"}) == "l";
  const bool clamps = d.choose({"clamp", "wrap"}) == "clamp";
  const auto formula = [=](Word low, Word high, Word count) {
    count = clamps ? std::min<Word>(count, 32) : count & 31;
    return (high << 32 | low) >> (left ? 32 - count : count);
  };
  d.compute(d.result(), d.sources(3, d.type()), lanewise(formula), {2});
}

void extract_field(Decoder& d) {
  const Type type = d.type();
  const Integer integer(type.bits, type.is_signed());
  const auto formula = [=](Word a, Word start, Word length) -> Word {
    const int bits = static_cast<int>(std::min<Word>(length & 0xff, 64));
    if (bits == 0) return 0;
    return Integer(bits, integer.sign)
        .extend(shift_right(integer.extend(a), start & 0xff, integer.sign));
  };
  d.compute(d.result(), d.sources(3, type), lanewise(formula), {1});
}

Word insert_field(Word field, Word base, Word start, Word length) {
  start &= 0xff;
  if (start >= 64) return base;
  const Word mask = low_bits(length & 0xff) << start;
  return (base & ~mask) | ((field << start) & mask);
}

void reverse(Decoder& d) {
  const Type type = d.type();
  const auto formula = [=](Word a) {
    Word result = 0;
    for (int i = 0; i < type.bits; ++i) result = result << 1 | ((a >> i) & 1);
    return result;
  };
  d.compute(d.result(), d.sources(1, type), lanewise(formula), {1});
}

void select(Decoder& d) {
  std::vector<Register> inputs = d.sources(2, d.type());
  inputs.push_back(d.source(3, ptx::kPredicate));
  d.compute(d.result(), inputs, lanewise([](Word a, Word b, Word c) { return c ? a : b; }), {2});
}

}  // namespace

bool decode_bits(Decoder& d) {
  const auto bitwise = [&](int count, int followed, Formula formula) {
    d.compute(d.result(), d.sources(count, d.type()), std::move(formula), {followed});
  };
  if (d.opcode == "mov")
    move(d);
  else if (d.opcode == "selp")
    select(d);
  else if (d.opcode == "and")
    bitwise(2, 2, lanewise([](Word a, Word b) { return a & b; }));
  else if (d.opcode == "or")
    bitwise(2, 2, lanewise([](Word a, Word b) { return a | b; }));
  else if (d.opcode == "xor")
    bitwise(2, 2, lanewise([](Word a, Word b) { return a ^ b; }));
  else if (d.opcode == "not")
    bitwise(1, 1, lanewise([](Word a) { return ~a; }));
  else if (d.opcode == "cnot")
    bitwise(1, 0, lanewise([](Word a) { return a == 0; }));
  else if (d.opcode == "lop3")
    bitwise(4, 3,
            lanewise([](Word a, Word b, Word c, Word table) { return look_up(a, b, c, table); }));
  else if (d.opcode == "prmt")
    bitwise(3, 2, lanewise([](Word a, Word b, Word c) { return permute(a, b, c); }));
  else if (d.opcode == "bfi")
    bitwise(4, 2, lanewise(insert_field));
  else if (d.opcode == "bfe")
    extract_field(d);
  else if (d.opcode == "brev")
    reverse(d);
  else if (d.opcode == "shl" || d.opcode == "shr")
    shift(d);
  else if (d.opcode == "shf")
    funnel_shift(d);
  else
    return false;
  return true;
}

}  // namespace simulator
