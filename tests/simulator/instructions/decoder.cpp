#include "tests/simulator/instructions/decoder.h"

#include <fmt/core.h>

namespace simulator {

Decoder::Decoder(Builder& owner, const ptx::Statement& statement)
    : builder(owner), statement_(statement) {
  std::string_view rest = statement.name;
  opcode = rest.substr(0, rest.find('.'));
  rest.remove_prefix(opcode.size());
  while (!rest.empty()) {
    modifiers_.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers_.back().size() + 1);
  }
}

void Decoder::fail(const std::string& what) const { builder.fail(statement_.name + ": " + what); }

void Decoder::finish() const {
  if (!modifiers_.empty()) fail(fmt::format("unknown modifier .{}", modifiers_[0]));
  if (operands_used_ < operand_count()) fail("too many operands");
}

bool Decoder::accept(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

void Decoder::expect(std::string_view modifier) { choose({modifier}); }

std::string_view Decoder::accept_any(std::initializer_list<std::string_view> choices) {
  for (std::string_view choice : choices) {
    if (accept(choice)) return choice;
  }
  return {};
}

std::string_view Decoder::choose(std::initializer_list<std::string_view> choices) {
  const std::string_view chosen = accept_any(choices);
  if (!chosen.empty()) return chosen;
  std::string known;
  for (std::string_view choice : choices) known += fmt::format(" .{}", choice);
  fail("this form is not simulated; it needs one of" + known);
}

Type Decoder::type() {
  for (std::string_view modifier : modifiers_) {
    if (const std::optional<Type> named = Type::named(modifier)) {
      accept(modifier);
      return *named;
    }
  }
  fail("a type is missing or unknown");
}

bool Decoder::on_floats() const {
  for (std::string_view modifier : modifiers_) {
    if (const std::optional<Type> named = Type::named(modifier)) return named->is_float();
  }
  return false;
}

Space Decoder::space() {
  if (!accept_any({"shared", "shared::cta", "shared::cluster"}).empty()) return Space::kShared;
  if (accept("global") || accept("const")) return Space::kGlobal;
  if (accept("local")) return Space::kLocal;
  // A kernel's parameters and a function's lie in different places, so their addresses are generic.
  accept_any({"param", "param::entry", "param::func"});
  return Space::kGeneric;
}

std::optional<Rounding> Decoder::rounding() {
  if (accept("rn")) return Rounding::kNearestEven;
  if (accept("rz")) return Rounding::kZero;
  if (accept("rm")) return Rounding::kDown;
  if (accept("rp")) return Rounding::kUp;
  return std::nullopt;
}

const ptx::Operand& Decoder::operand(size_t index) {
  if (index >= operand_count()) fail("too few operands");
  operands_used_ = std::max(operands_used_, index + 1);
  return statement_.operands[index];
}

Register Decoder::source(const ptx::Operand& given, Type type) {
  if (given.kind == ptx::Operand::kInteger || given.kind == ptx::Operand::kDouble) {
    return builder.constant(literal_bits(given, type));
  }
  if (given.kind != ptx::Operand::kName) fail("expected a register or a number");
  if (given.name == "_") return builder.fresh(type.bits);
  const Register named = builder.named(given.name);
  builder.last().named_registers.push_back(named.index);
  if (given.negated) return temporary(1, {named}, lanewise([](Word a) { return ~a; }));
  if (given.value == 0) return named;
  return temporary(64, {named}, lanewise([offset = given.value](Word a) { return a + offset; }));
}

std::vector<Register> Decoder::sources(size_t count, Type type) {
  std::vector<Register> registers;
  for (size_t index = 1; index <= count; ++index) registers.push_back(source(index, type));
  return registers;
}

std::vector<Register> Decoder::list(size_t index, Type type, size_t least, size_t most) {
  const ptx::Operand& given = operand(index);
  std::vector<Register> registers;
  if (given.kind != ptx::Operand::kList) registers.push_back(source(given, type));
  for (const ptx::Operand& item : given.items) registers.push_back(source(item, type));
  if (registers.size() < least || registers.size() > std::max(least, most)) {
    fail(fmt::format("operand {} has {} registers, not {}", index, registers.size(), least));
  }
  return registers;
}

Address Decoder::address(size_t index, Space space) {
  const ptx::Operand& given = operand(index);
  if (given.kind != ptx::Operand::kAddress || given.items.size() != 1) fail("expected an address");
  const ptx::Operand& base = given.items[0];
  const bool absolute = base.kind == ptx::Operand::kInteger;
  return {space, absolute ? builder.constant(0) : builder.named(base.name), base.value};
}

void Decoder::compute(Register into, const std::vector<Register>& inputs, Formula formula,
                      Spread spread) {
  builder.last().pure_results.push_back(into);
  emit(apply(into, inputs, std::move(formula), std::move(spread)));
}

Register Decoder::temporary(int bits, const std::vector<Register>& inputs, Formula formula,
                            Spread spread) {
  const Register into = builder.fresh(bits);
  emit(apply(into, inputs, std::move(formula), std::move(spread)));
  return into;
}

void Decoder::compute_elements(Type type, size_t count, const Formula& formula) {
  const std::vector<Register> inputs = sources(count, type);
  if (type.elements == 1) {
    compute(result(), inputs, formula);
    return;
  }

  const Formula low = around(formula, [](Word a) { return a & 0xffff; }, std::identity());
  const Formula high = around(formula, [](Word a) { return a >> 16; }, std::identity());
  const Formula both = [=](Lanes& lower, const Inputs& values) {
    Lanes upper;
    low(lower, values);
    high(upper, values);
    for (int lane = 0; lane < kWarpSize; ++lane)
      lower[lane] = (lower[lane] & 0xffff) | upper[lane] << 16;
  };
  const auto by_halves = [](Word a, Word b, Word c) -> Word {
    const Word any = a | b | c;
    return (any & 0xffff ? 0xffff : 0) | (any >> 16 ? 0xffff0000 : 0);
  };
  compute(result(), inputs, both, {.rule = lanewise(by_halves)});
}

void Decoder::copy(Register into, Register from) {
  const Formula same = lanewise([](Word a) { return a; });
  compute(into, {from}, same, {.rule = same});
}

void decode(Builder& builder, const ptx::Statement& statement) {
  Decoder decoder(builder, statement);
  for (const auto family : {decode_cluster, decode_mbarrier, decode_tensor_copy, decode_warpgroup,
                            decode_memory, decode_bits, decode_conversion, decode_comparison,
                            decode_collective, decode_matrix, decode_float, decode_integer}) {
    if (!family(decoder)) continue;
    decoder.finish();
    return;
  }
  decoder.fail("unknown opcode");
}

}  // namespace simulator
