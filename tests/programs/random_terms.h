// The free-form parts of a random program: operands, conditions and pointwise expressions.
#pragma once

#include <string>

#include "tests/programs/program_writer.h"

namespace kiln::testing {

class RandomTerms {
 public:
  RandomTerms(Dice& dice, ProgramWriter& writer) : dice_(dice), writer_(writer) {}

  /// Some of `axes`, in their order: each with this chance, and at least `fewest` if there are.
  Axes some(const Axes& axes, int percent, std::size_t fewest = 0);

  /// A read that moves with all of `axes`: of an earlier tensor, or of a new input in any layout.
  Term operand(const Axes& axes);
  /// A random function of `x` and of other operands along its axes.
  Term pointwise(const Term& x, int depth);
  /// A bool of indices, or of something that is loaded.
  std::string mask(const Axes& axes);

  /// `x` as it is if it has that kind of type, otherwise cast to one.
  Term as_float(const Term& x);
  Term as_integer(const Term& x);
  std::string cast(DType type, const std::string& text);
  /// Both operands of an operator that commutes, in either order.
  std::string either_way(const std::string& a, const std::string& symbol, const std::string& b);

 private:
  std::string twisted_read(const Axes& axes);
  std::string literal();
  std::string other(const Term& x, int depth);
  std::string bitcast(const Term& x);
  std::string random_number(const Axes& axes);
  std::string function_of(const Term& x, int depth);

  Dice& dice_;
  ProgramWriter& writer_;
};

}  // namespace kiln::testing
