// setp, set and testp.

#include "tests/simulator/instructions/decoder.h"

namespace simulator {
namespace {

enum Relation : Word { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
Word holds(Word relations, T a, T b) {
  const Word relation = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
  return (relation & relations) != 0;
}

Word take_relations(Decoder& d) {
  // In the order of the sets of relations that they accept.
  static constexpr std::string_view kNames[] = {"lt",  "eq",  "le",  "gt",  "ne",  "ge",  "num",
                                                "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"};
  for (size_t i = 0; i < std::size(kNames); ++i) {
    if (d.accept(kNames[i])) return i + 1;
  }
  const std::string_view name = d.choose({"lo", "ls", "hi", "hs"});
  return (name[0] == 'l' ? kLess : kGreater) | (name[1] == 's' ? Word{kEqual} : 0);
}

// Compares the elements at a bit offset.
Formula comparison(Word relations, Type type, bool flushes, int offset) {
  if (!type.is_float()) {
    const Integer n(type.bits, type.is_signed());
    return lanewise([=](Word a, Word b) { return holds(relations, n.key(a), n.key(b)); });
  }
  if (type == ptx::kF32 && !flushes) {
    return lanewise([=](Word a, Word b) { return holds(relations, as_float(a), as_float(b)); });
  }
  const auto read = [=](Word a) {
    return widen(flushes ? flush(a >> offset, type.element()) : a >> offset, type.element());
  };
  return lanewise([=](Word a, Word b) { return holds(relations, read(a), read(b)); });
}

// A predicate for each element; or for one element, it and then its opposite.
void compare_into(Decoder& d, Type type, const std::vector<Register>& results) {
  const Word relations = take_relations(d);
  const bool flushes = d.accept("ftz");
  const std::string_view join = d.accept_any({"and", "or", "xor"});
  const std::vector<Register> inputs = d.sources(2, type);
  Register other;
  if (!join.empty()) {
    other = d.temporary(1, {d.source(3, ptx::kPredicate)}, lanewise([](Word c) { return c; }));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const bool opposite = i == 1 && type.elements == 1;
    const int offset = i == 1 && !opposite ? type.bits : 0;
    d.compute(results[i], inputs,
              comparison(opposite ? ~relations : relations, type, flushes, offset));
    if (join.empty()) continue;
    d.compute(results[i], {results[i], other}, lanewise([kind = join[0]](Word a, Word c) {
                return kind == 'a' ? a & c : kind == 'o' ? a | c : a ^ c;
              }),
              {2});
  }
}

void set(Decoder& d) {
  const Type result = d.type();
  const Type type = d.type();
  std::vector<Register> truths = {d.builder.fresh(1)};
  if (type.elements == 2) truths.push_back(d.builder.fresh(1));
  compare_into(d, type, truths);
  const Word yes =
      result.is_float() ? narrow(1, result.element()) : low_bits(result.bits / type.elements);
  const Word upper = type.elements == 2 ? yes << 16 : 0;
  d.compute(d.result(), truths,
            lanewise([=](Word low, Word high) { return (low ? yes : 0) | (high ? upper : 0); }),
            {2});
}

void test(Decoder& d) {
  const std::string_view name =
      d.choose({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = d.type();
  d.compute(d.result(), d.sources(1, type), lanewise([=](Word a) {
              const double value = widen(a, type);
              const bool subnormal = flush(a, type) != a;
              if (name == "finite") return std::isfinite(value);
              if (name == "infinite") return std::isinf(value);
              if (name == "subnormal") return subnormal;
              // PTX counts zero as normal.
              if (name == "normal") return std::isfinite(value) && !subnormal;
              return std::isnan(value) == (name == "notanumber");
            }));
}

}  // namespace

bool decode_comparison(Decoder& d) {
  if (d.opcode == "setp")
    compare_into(d, d.type(), d.list(0, ptx::kPredicate, 1, 2));
  else if (d.opcode == "set")
    set(d);
  else if (d.opcode == "testp")
    test(d);
  else
    return false;
  return true;
}

}  // namespace simulator
