// The reference interpreter: what a program means, by plain loops. It shares no code with the back
// ends, so that it can judge them.
//
// Each float operation is done in a wider type and rounded once, and sums are accumulated wider.
// Beside each value it keeps a bound on how far the result of any legal schedule may be from it,
// which is 0 unless a reduction or a math function is involved.
#pragma once

#include <kiln/buffer.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "dsl/interpreter/value.h"
#include "ir/program.h"

namespace kiln::ir {

struct InterpreterOptions {
  /// The bounds also cover kernels that were compiled with CompileOptions::tf32.
  bool tf32 = false;
  /// Likewise for CompileOptions::fast_math.
  bool fast_math = false;
  /// Without bounds nothing is unstable, so every element has the value that plain loops give.
  bool bounds = true;
};

/// Tensors are computed element by element, when first needed, and remembered. So a read outside a
/// tensor throws ErrorCode::out_of_bounds only if a requested element depends on it (all of a
/// scatter's writes count, and so may all that a loop carries). For one thread at a time.
class Interpreter {
 public:
  static constexpr std::int64_t kUnlimited = std::numeric_limits<std::int64_t>::max();

  /// `sizes` has one value for each of the program's sizes. `program` and the memory of `inputs`
  /// must outlive the interpreter, unchanged: give it a copy of an input that a kernel overwrites.
  /// Throws as check_accesses() does, and ErrorCode::argument for a wrong type or shape.
  Interpreter(const Program& program, std::span<const std::int64_t> sizes,
              std::span<const Buffer> inputs, const InterpreterOptions& options = {});
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  [[nodiscard]] const Program& program() const;
  /// `output` counts the program's outputs from 0, here and below.
  [[nodiscard]] const std::vector<std::int64_t>& shape(int output) const;
  /// Throws ErrorCode::argument unless `buffer` has the output's type and shape.
  void check_output(int output, const Buffer& buffer) const;

  /// One element, counted row-major. Gives nothing if `work` (about one unit for each scalar
  /// operation; it is reduced by what is used) runs out first. What was finished is remembered.
  std::optional<Value> element(int output, std::int64_t position, std::int64_t& work);

  /// Stores every element of an output.
  void write(int output, const Buffer& destination);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The position of an element that is counted row-major.
Dims position_of(std::int64_t element, const Dims& shape);

Value load_value(const Buffer& buffer, std::span<const std::int64_t> position);

struct CompareOptions {
  /// Elements are checked until this is used up: first the two ends, then a scattered order that
  /// would reach them all.
  std::int64_t work = Interpreter::kUnlimited;
};

struct Comparison {
  /// Elements that were compared, and those that were passed over as unstable.
  std::int64_t checked = 0;
  std::int64_t unstable = 0;
  /// A wrong element, with its position, both values and the bound. Empty if none is.
  std::string mismatch;
};

/// Compares a kernel's result for one output with the interpreter's, within each element's bound.
/// Where the output holds one element in several places, they must all have the same bits.
Comparison compare(Interpreter& reference, int output, const Buffer& actual,
                   const CompareOptions& options = {});

}  // namespace kiln::ir
