/// @file
/// A whole program, from C++ or from text.
#pragma once

#include <kiln/dtype.h>
#include <kiln/expr.h>
#include <kiln/tensor.h>
#include <kiln/visibility.h>

#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace kiln {

namespace ast {
struct Program;
}

/// Says that an output reuses the storage of an input, which has the same type and shape.
struct InPlace {
  /// One of the program's outputs.
  Tensor output;
  /// The input that it overwrites.
  Tensor input;
};

/// Options of a Program.
struct ProgramOptions {
  /// The outputs that overwrite an input.
  std::vector<InPlace> in_place = {};
};

/// One input or output of a program.
struct Parameter {
  /// The tensor's name, which is unique in the program.
  std::string name;
  /// The element type.
  DType type = f32;
  /// The number of dimensions.
  int rank = 0;
  /// For an input: whether it is bound once.
  bool constant = false;
  /// For an output in place: its input's position among the inputs.
  std::optional<int> in_place = {};
};

/// An immutable graph of tensors, with its arguments in a fixed order. Copies are cheap, and may
/// be used from any thread.
class KILN_API Program {
 public:
  /// Makes a program with these arguments, in this order. `inputs` must hold every input that the
  /// outputs depend on.
  Program(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
          const ProgramOptions& options = {}, Location where = Location::current());

  /// The inputs, in the order in which a call takes them.
  [[nodiscard]] const std::vector<Parameter>& inputs() const;
  /// The outputs, in the order in which a call takes them.
  [[nodiscard]] const std::vector<Parameter>& outputs() const;
  /// The names of the sizes that the inputs and outputs depend on, in the order of their first use.
  [[nodiscard]] const std::vector<std::string>& size_names() const;

  /// Whether the two compute in the same way, with the same tensors and sizes by name.
  bool operator==(const Program& other) const;

 private:
  friend struct ast::Handles;
  explicit Program(std::shared_ptr<const ast::Program> program) : program_(std::move(program)) {}

  std::shared_ptr<const ast::Program> program_;
};

/// The text form, which parse() turns into an equal program.
KILN_API std::string to_string(const Program& program);
/// Writes the text form.
KILN_API std::ostream& operator<<(std::ostream& stream, const Program& program);

/// Reads the text form. `file` is only the name that errors give.
KILN_API Program parse(std::string_view text, std::string_view file = "<text>");

}  // namespace kiln
