// Integer arithmetic. Every width is computed in 64 bits.

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

Integer integer_of(Type type) { return {type.bits, type.is_signed()}; }

Register product(Decoder& d, Type type, std::string_view part, Register into) {
  const Integer n = integer_of(type);
  Formula formula;
  if (part == "lo") {
    formula = lanewise([](Word a, Word b) { return a * b; });
  } else if (type.bits < 64) {
    const int shift = part == "hi" ? type.bits : 0;
    formula = lanewise([=](Word a, Word b) { return (n.extend(a) * n.extend(b)) >> shift; });
  } else {
    formula = lanewise([=](Word a, Word b) {
      const Word high = static_cast<Word>((__uint128_t{a} * b) >> 64);
      return high - (a & n.sign ? b : 0) - (b & n.sign ? a : 0);
    });
  }
  d.compute(into, d.sources(2, type), formula);
  return into;
}

// The last step of add, sub and mad, and of addc, subc and madc, which take the carry in.
void sum(Decoder& d, Type type, Register a, Register b) {
  const bool subtracts = d.opcode.starts_with("sub");
  const bool carries_in = d.opcode.ends_with('c');
  const bool carries_out = d.accept("cc");
  if (d.accept("sat")) {
    const Integer n = integer_of(type);
    d.compute(d.result(), {a, b}, lanewise([=](Word x, Word y) {
                const auto exact =
                    static_cast<int64_t>(n.extend(x) + (subtracts ? -n.extend(y) : n.extend(y)));
                return std::clamp<int64_t>(exact, INT32_MIN, INT32_MAX);
              }));
    return;
  }
  if (!carries_in && !carries_out) {
    d.compute(d.result(), {a, b},
              subtracts ? lanewise([](Word x, Word y) { return x - y; })
                        : lanewise([](Word x, Word y) { return x + y; }));
    return;
  }
  const auto shifted = [&](int shift) {
    return lanewise([=](Word x, Word y, Word carry) {
      const __uint128_t wide = x;
      return static_cast<Word>((subtracts ? wide - y - carry : wide + y + carry) >> shift);
    });
  };
  const std::vector inputs = {a, b, carries_in ? d.builder.carry() : d.builder.constant(0)};
  const Register total = d.temporary(type.bits, inputs, shifted(0));
  if (carries_out) d.compute(d.builder.carry(), inputs, shifted(type.bits));
  d.copy(d.result(), total);
}

void add(Decoder& d, Type type) {
  if (type.elements == 1) return sum(d, type, d.source(1, type), d.source(2, type));
  d.compute_elements(type, 2, lanewise([](Word a, Word b) { return a + b; }));
}

void multiply(Decoder& d, Type type) {
  product(d, type, d.choose({"lo", "hi", "wide"}), d.result());
}

void multiply_add(Decoder& d, Type type) {
  const std::string_view part = d.choose({"lo", "hi", "wide"});
  const Type total{type.kind, part == "wide" ? 2 * type.bits : type.bits};
  sum(d, total, product(d, type, part, d.builder.fresh(total.bits)), d.source(3, total));
}

void multiply_24(Decoder& d, Type type) {
  const Integer n(24, type.is_signed());
  const int shift = d.choose({"lo", "hi"}) == "hi" ? 16 : 0;
  std::vector<Register> inputs = d.sources(2, type);
  inputs.push_back(d.opcode == "mad24" ? d.source(3, type) : d.builder.constant(0));
  d.compute(d.result(), inputs, lanewise([=](Word a, Word b, Word c) {
              return ((n.extend(a) * n.extend(b)) >> shift) + c;
            }));
}

// PTX leaves the result of a division by zero to the machine, so here it is poison.
void divide(Decoder& d, Type type) {
  const Integer n = integer_of(type);
  const bool remainder = d.opcode == "rem";
  const std::vector<Register> inputs = d.sources(2, type);
  const Register quotient = d.temporary(type.bits, inputs, lanewise([=](Word a, Word b) -> Word {
                                          const auto x = static_cast<int64_t>(n.extend(a));
                                          const auto y = static_cast<int64_t>(n.extend(b));
                                          if (y == 0) return 0;
                                          if (!n.sign) return remainder ? a % b : a / b;
                                          if (y == -1) return remainder ? 0 : -a;
                                          return remainder ? x % y : x / y;
                                        }));
  const Register never_written = d.builder.fresh(type.bits);
  d.compute(d.result(), {quotient, never_written, inputs[1]},
            lanewise([](Word a, Word unknown, Word divisor) { return divisor ? a : unknown; }),
            {2});
}

void extreme(Decoder& d, Type type) {
  const Integer n = integer_of(type);
  const bool least = d.opcode == "min";
  const Word zero_if = d.accept("relu") ? n.sign : 0;
  d.compute_elements(type, 2, lanewise([=](Word a, Word b) {
                       const Word chosen = least ? n.least(a, b) : n.greatest(a, b);
                       return chosen & zero_if ? 0 : chosen;
                     }));
}

void negate(Decoder& d, Type type) {
  const Word when = d.opcode == "abs" ? integer_of(type).sign : ~Word{0};
  d.compute(d.result(), d.sources(1, type), lanewise([=](Word a) { return a & when ? -a : a; }));
}

void absolute_difference(Decoder& d, Type type) {
  const Integer n = integer_of(type);
  d.compute(d.result(), d.sources(3, type),
            lanewise([=](Word a, Word b, Word c) { return c + n.greatest(a, b) - n.least(a, b); }));
}

void count_ones(Decoder& d, Type type) {
  d.compute(d.result(), d.sources(1, type), lanewise([](Word a) { return std::popcount(a); }));
}

void find_leading(Decoder& d, Type type) {
  const Integer n = integer_of(type);
  const bool zeros = d.opcode == "clz";
  const bool from_top = zeros || d.accept("shiftamt");
  d.compute(d.result(), d.sources(1, type), lanewise([=](Word a) {
              const int width = 64 - std::countl_zero(a & n.sign ? ~a & n.mask : a);
              return width == 0 && !zeros ? -1 : from_top ? type.bits - width : width - 1;
            }));
}

void dot_product(Decoder& d, Type type) {
  const int count = d.opcode == "dp4a" ? 4 : 2;
  const int start = count == 2 && d.choose({"lo", "hi"}) == "hi" ? 16 : 0;
  const Integer left(32 / count, type.is_signed());
  const Integer right(8, d.type().is_signed());
  const auto sum = [=](Word a, Word b, Word c) {
    for (int i = 0; i < count; ++i)
      c += left.extend(a >> 32 / count * i) * right.extend(b >> (start + 8 * i));
    return c;
  };
  // dp2a ignores half of its second operand, which NVRTC leaves unwritten.
  const Word used = (count == 4 ? Word{0xffffffff} : Word{0xffff}) << start;
  const auto poison = [=](Word a, Word b, Word c) {
    return (a | (b & used) | c) != 0 ? ~Word{0} : Word{0};
  };
  d.compute(d.result(), d.sources(3, type), lanewise(sum), {.rule = lanewise(poison)});
}

}  // namespace

std::function<Word(Word, Word)> integer_combiner(std::string_view name, Type type) {
  const Integer n = integer_of(type);
  if (name == "min") return [=](Word a, Word b) { return n.least(a, b); };
  if (name == "max") return [=](Word a, Word b) { return n.greatest(a, b); };
  if (name == "and") return std::bit_and();
  if (name == "or") return std::bit_or();
  if (name == "xor") return std::bit_xor();
  return std::plus();
}

bool decode_integer(Decoder& d) {
  static const std::map<std::string_view, void (*)(Decoder&, Type)> kOpcodes = {
      {"add", add},
      {"addc", add},
      {"sub", add},
      {"subc", add},
      {"mul", multiply},
      {"mad", multiply_add},
      {"madc", multiply_add},
      {"mul24", multiply_24},
      {"mad24", multiply_24},
      {"div", divide},
      {"rem", divide},
      {"min", extreme},
      {"max", extreme},
      {"neg", negate},
      {"abs", negate},
      {"sad", absolute_difference},
      {"popc", count_ones},
      {"clz", find_leading},
      {"bfind", find_leading},
      {"dp4a", dot_product},
      {"dp2a", dot_product},
  };
  const auto found = kOpcodes.find(d.opcode);
  if (found == kOpcodes.end() || d.on_floats()) return false;
  const Type type = d.type();
  if (type.elements > 1 && d.opcode != "add" && found->second != extreme)
    d.fail("it has no packed form");
  found->second(d, type);
  return true;
}

}  // namespace simulator
