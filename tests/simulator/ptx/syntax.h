// PTX as it is written. Nothing here knows what an instruction means.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace simulator::ptx {

struct Type {
  enum Kind { kPredicate, kBits, kUnsigned, kSigned, kFloat, kBrainFloat, kTensorFloat };

  Kind kind = kBits;
  int bits = 0;  // Of one element.
  int elements = 1;

  static std::optional<Type> named(std::string_view name);

  int bytes() const { return (bits * elements + 7) / 8; }
  bool is_float() const { return kind >= kFloat; }
  bool is_signed() const { return kind == kSigned; }
  Type element() const { return {kind, bits}; }
  bool operator==(const Type&) const = default;
};

constexpr Type kPredicate{Type::kPredicate, 1};
constexpr Type kB32{Type::kBits, 32};
constexpr Type kB64{Type::kBits, 64};
constexpr Type kF16{Type::kFloat, 16};
constexpr Type kF32{Type::kFloat, 32};
constexpr Type kF64{Type::kFloat, 64};

struct Operand {
  enum Kind {
    kName,     // name, or name+value
    kInteger,  // value; also the bits of a 0f literal
    kDouble,   // value holds the bits
    kAddress,  // [items], of which the first is a name or an integer
    kList,     // {items}, (items) or item|item
  };

  Kind kind = kName;
  std::string name;
  uint64_t value = 0;
  bool negated = false;
  std::vector<Operand> items;
};

struct Variable {
  std::string space;
  std::string name;
  Type type;
  uint64_t count = 1;  // Of an array's elements; 0 if the size is left open.
  uint64_t alignment = 0;
  uint64_t numbered = 0;  // N, in %r<N>.
  std::vector<Operand> initial;

  uint64_t bytes() const { return count * type.bytes(); }
};

struct Statement {
  enum Kind { kInstruction, kLabel, kTargets, kVariable, kBlock };

  Kind kind = kInstruction;
  int line = 0;
  std::string name;  // A label, or an opcode with its modifiers.
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  Variable variable;
  std::vector<Statement> body;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::vector<Statement> body;
  uint64_t most_threads = 0;  // 0 if it does not say.
  uint64_t required_threads = 0;
  uint64_t most_registers = 0;
  uint64_t least_blocks = 1;  // On a processor.
  std::optional<std::array<uint64_t, 3>> cluster;
  bool needs_cluster = false;
};

struct Module {
  std::string target;
  std::vector<Variable> variables;
  std::vector<Function> functions;  // Those that have a body.
};

struct Error {
  int line = 0;
  std::string what;
};

// Throws Error.
Module parse(std::string_view text);

}  // namespace simulator::ptx
