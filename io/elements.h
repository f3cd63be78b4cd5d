// From the elements in a file, whatever its format, to an Array of the type that is wanted.
#pragma once

#include <kiln/buffer.h>
#include <kiln/error.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "io/stream.h"

namespace kiln::io {

/// An element as a file describes it. Kiln has no type for some of these.
struct ElementType {
  /// NumPy's 'f' float, 'i' signed, 'u' unsigned and 'b' bool, or kBrainFloat.
  char kind = 'f';
  std::size_t bytes = 4;
  /// Whether the byte order is the opposite of this machine's.
  bool swapped = false;
};

inline constexpr char kBrainFloat = 'E';

ElementType element_type_of(DType type);

/// The type that such elements are loaded as when none is asked for.
DType natural_type(const ElementType& type);

struct Layout {
  ElementType type;
  bool fortran_order = false;
  Dims shape;
};

/// A sound file's array that Kiln has no type or rank for. The file's other arrays can be read.
class Unsupported : public Error {
 public:
  explicit Unsupported(const std::string& message) : Error(ErrorCode::io, message) {}
};

/// These throw Unsupported for the array called `name`; the second only if the rank is too high.
[[noreturn]] void refuse_type(const std::string& name, std::string_view what);
Dims shape_of(const std::vector<std::int64_t>& extents, const std::string& name);

/// Reads the rest of the stream, which must be exactly the elements, as load_array() describes.
Array read_elements(Stream& stream, const Layout& layout, std::optional<DType> wanted);

}  // namespace kiln::io
