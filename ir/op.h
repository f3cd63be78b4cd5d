// The operations of the IR and their traits. ir/ops.def has a row for each.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace kiln::ir {

/// An Op's number means nothing: classify it by its traits, and store its code.
enum class Op : std::uint8_t {
#define KILN_OP(name, ...) name,
#include "ir/ops.def"
};

inline constexpr Op kAllOps[] = {
#define KILN_OP(name, ...) Op::name,
#include "ir/ops.def"
};

enum class OpClass : std::uint8_t {
  leaf,
  access,      ///< Reads a tensor, or checks a position in one.
  cast,        ///< This and the classes down to `math` are elementwise.
  select,      ///< `where`
  arithmetic,  ///< On floats, it gives the bits that IEEE 754 prescribes.
  bitwise,
  comparison,  ///< Gives a bool.
  logical,
  rounding,   ///< To a whole number.
  random,     ///< Bits from a counter-based generator.
  math,       ///< Approximates a function of the C library. See docs/accuracy.md.
  reduction,  ///< A reduction or a part of one. Normalisation turns these into stages.
  packed,     ///< On narrow integers packed into an i32. In the compiler only.
};

/// The types that the operands may have. Numbers are f64, f32, i64, i32, u64 and u32.
enum class OperandTypes : std::uint8_t { any, numbers, integers, floats, bools };

/// What the compiler and the interpreter may assume about a math function.
enum class Curve : std::uint8_t {
  ordinary,         ///< In each operand, it is monotonic on each side of 0.
  positive_domain,  ///< Ordinary, but undefined for some negative first operands.
  saturating,       ///< Ordinary, within [-1, 1], and it never magnifies a relative error.
  periodic,         ///< Within [-1, 1], and its slope is at most 1.
  poles,            ///< Has poles, and may have an extreme between two of them.
};

struct OpTraits {
  /// The arity of an operation that takes a varying number of operands.
  static constexpr int kAny = -1;

  std::string_view name;
  /// Identifies the operation in fingerprints and hashes, so it never changes. A new operation
  /// takes a code that none has had.
  int code;
  OpClass op_class;
  int arity;
  OperandTypes operand_types;
  /// About how many vector instructions it takes in f32. The cost model reads it.
  int instructions;
  /// How many operations `explain` counts for it: for a math function, about the multiplications
  /// and additions of a range reduction and a polynomial.
  int flops;
  Curve curve = Curve::ordinary;
};

const OpTraits& traits(Op op);

inline std::string_view name_of(Op op) { return traits(op).name; }
inline OpClass class_of(Op op) { return traits(op).op_class; }

/// Whether it computes one value from those of its operands, as a cast, a `where` or an `add` does.
bool is_elementwise(Op op);
inline bool is_comparison(Op op) { return class_of(op) == OpClass::comparison; }
/// Whether it is an arithmetic or bitwise operation that takes integers.
bool is_integer_arithmetic(Op op);

class OpSet {
 public:
  OpSet() = default;
  explicit OpSet(Op op) { bits_[static_cast<std::size_t>(op)] = true; }

  /// The operations for which `test(op)` is true.
  template <typename Test>
  static OpSet where(const Test& test) {
    OpSet set;
    for (const Op op : kAllOps) {
      if (test(op)) set |= OpSet(op);
    }
    return set;
  }

  [[nodiscard]] bool contains(Op op) const { return bits_[static_cast<std::size_t>(op)]; }
  [[nodiscard]] bool contains(OpClass op_class) const;
  [[nodiscard]] bool is_subset_of(const OpSet& other) const {
    return (bits_ & ~other.bits_).none();
  }

  OpSet& operator|=(const OpSet& other) {
    bits_ |= other.bits_;
    return *this;
  }

 private:
  std::bitset<std::size(kAllOps)> bits_;
};

}  // namespace kiln::ir
