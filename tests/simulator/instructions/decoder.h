// What the function that decodes an opcode works with. It takes the modifiers that it knows, and
// any that are left over fail the module's load, so nothing is ever silently ignored.
#pragma once

#include <initializer_list>

#include "tests/simulator/instructions/builder.h"
#include "tests/simulator/instructions/formula.h"
#include "tests/simulator/machine/numbers.h"
#include "tests/simulator/machine/request.h"

namespace simulator {

using ptx::Type;

class Decoder {
 public:
  Decoder(Builder& owner, const ptx::Statement& statement);

  // Each of these takes modifiers.
  bool accept(std::string_view modifier);
  void expect(std::string_view modifier);
  // The first of the choices that is present. If none is, accept_any gives "" and choose fails.
  std::string_view accept_any(std::initializer_list<std::string_view> choices);
  std::string_view choose(std::initializer_list<std::string_view> choices);
  Type type();
  Space space();
  std::optional<Rounding> rounding();

  // The type that type() would give is a floating-point one.
  bool on_floats() const;

  size_t operand_count() const { return statement_.operands.size(); }
  const ptx::Operand& operand(size_t index);
  Register source(const ptx::Operand& given, Type type);
  Register source(size_t index, Type type) { return source(operand(index), type); }
  // The operands from 1 to `count`.
  std::vector<Register> sources(size_t count, Type type);
  // The registers of a list such as {a, b} or a|b, or the only one, which must number from
  // `least` to `most`.
  std::vector<Register> list(size_t index, Type type, size_t least, size_t most = 0);
  Register result() { return list(0, ptx::kB64, 1)[0]; }
  Address address(size_t index, Space space);

  void emit(Action action) { builder.last().actions.push_back(std::move(action)); }
  void compute(Register into, const std::vector<Register>& inputs, Formula formula,
               Spread spread = {});
  // The same, into a new register.
  Register temporary(int bits, const std::vector<Register>& inputs, Formula formula,
                     Spread spread = {});
  // Operand 0 from the `count` that follow it, by a formula for one element of the type.
  void compute_elements(Type type, size_t count, const Formula& formula);
  void copy(Register into, Register from);

  [[noreturn]] void fail(const std::string& what) const;
  void finish() const;

  Builder& builder;
  std::string_view opcode;

 private:
  const ptx::Statement& statement_;
  std::vector<std::string_view> modifiers_;
  size_t operands_used_ = 0;
};

// Each decodes the opcodes of its family, and returns false for any other.
bool decode_comparison(Decoder& decoder);
bool decode_conversion(Decoder& decoder);
bool decode_float(Decoder& decoder);
bool decode_integer(Decoder& decoder);
bool decode_bits(Decoder& decoder);
bool decode_memory(Decoder& decoder);
bool decode_collective(Decoder& decoder);
bool decode_matrix(Decoder& decoder);
bool decode_cluster(Decoder& decoder);
bool decode_mbarrier(Decoder& decoder);
bool decode_tensor_copy(Decoder& decoder);
bool decode_warpgroup(Decoder& decoder);

// Takes .sync.aligned, and makes the instruction wait for all 32 lanes.
void require_full_warp(Decoder& decoder);
// Makes the search for races fine enough for a store of that size.
void note_store(Decoder& decoder, Space space, int bytes);

// Fills in the builder's last instruction. Throws ptx::Error.
void decode(Builder& builder, const ptx::Statement& statement);

// What atomics and warp reductions mean by add, min, max, and, or and xor.
std::function<Word(Word, Word)> integer_combiner(std::string_view name, Type type);

}  // namespace simulator
