/// @file
/// Tensors whose values are part of a program, such as a filter's taps or a model's weights.
#pragma once

#include <kiln/buffer.h>
#include <kiln/program.h>
#include <kiln/tensor.h>
#include <kiln/visibility.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace kiln {

/// A tensor with the type, the shape and a copy of the elements of `values`, which is in the host's
/// memory. It is none of a Program's inputs: kernels take its values from the program.
KILN_API Tensor constant(std::string name, const Buffer& values,
                         Location where = Location::current());
/// The same without a copy: it takes the array over.
KILN_API Tensor constant(std::string name, Array&& values, Location where = Location::current());
/// The same without a copy: it shares the array, whose elements must never change.
KILN_API Tensor constant(std::string name, std::shared_ptr<const Array> values,
                         Location where = Location::current());

/// The values of one constant of a program.
struct Constant {
  /// The tensor's name, which is unique in the program.
  std::string name;
  /// Its elements, which the program shares.
  std::shared_ptr<const Array> values;
};

/// The constants that a program's outputs depend on, in the order of their first use.
KILN_API std::vector<Constant> constants_of(const Program& program);

/// Reads the text form, in which a `constant` statement without values takes those of its name in
/// `constants`. to_string() leaves the values of large constants out, so for any program
/// `parse(to_string(program), "<text>", constants_of(program))` is an equal one.
KILN_API Program parse(std::string_view text, std::string_view file,
                       const std::vector<Constant>& constants);

}  // namespace kiln
