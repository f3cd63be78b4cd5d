// Running a program in the interpreter, on plain lists of numbers.
#pragma once

#include <kiln/program.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "dsl/interpreter/interpreter.h"

namespace kiln::testing {

using Numbers = std::vector<double>;
using SizeValues = std::map<std::string, std::int64_t>;

/// Parses text in which `;` ends a line.
Program program_of(std::string text);

class Evaluation {
 public:
  /// Each input's elements are row-major, and are cast to its type. A size that is not given has
  /// its declared value.
  Evaluation(const Program& program, const std::vector<Numbers>& inputs,
             const SizeValues& sizes = {});

  Numbers output(int number = 0);
  /// An element of the first output, with its error.
  ir::Value element(std::int64_t position);
  ir::Interpreter& interpreter() { return *interpreter_; }

 private:
  std::shared_ptr<const ir::Program> ir_;
  std::vector<Array> arrays_;
  std::optional<ir::Interpreter> interpreter_;
};

}  // namespace kiln::testing
