// The header of a .npy file: a magic string, a version, a length and a Python dictionary.
#pragma once

#include <string>
#include <string_view>

#include "io/elements.h"
#include "io/stream.h"

namespace kiln::io {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Reads what follows the magic string, and leaves the stream at its first element. Throws
/// ErrorCode::io, naming the stream and the cause.
Layout read_npy_header(Stream& stream);

/// For row-major elements in this machine's byte order.
std::string npy_header_text(const ElementType& type, const Dims& shape);

}  // namespace kiln::io
