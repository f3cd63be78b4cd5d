// The header of a .npy file: a magic string, a version, a length and a Python dictionary.
#pragma once

#include <kiln/buffer.h>

#include <cstddef>
#include <string>

#include "support/files.h"

namespace kiln::io {

/// An element as NumPy describes it, such as '<f4'. Kiln has no type for some of these.
struct NpyType {
  /// 'f' float, 'i' signed, 'u' unsigned or 'b' bool.
  char kind = 'f';
  std::size_t bytes = 4;
  /// Whether the byte order is the opposite of this machine's.
  bool swapped = false;
};

/// NumPy's name, such as "uint32".
std::string to_string(const NpyType& type);

struct NpyHeader {
  NpyType type;
  bool fortran_order = false;
  Dims shape;
};

/// Leaves the file at its first element. Throws ErrorCode::io, naming the file and the cause.
NpyHeader read_npy_header(InputFile& file);

/// For row-major elements in this machine's byte order.
std::string npy_header_text(const NpyType& type, const Dims& shape);

}  // namespace kiln::io
