// Arrays in files. The format is NumPy's .npy.
#pragma once

#include <kiln/buffer.h>
#include <kiln/dtype.h>
#include <kiln/export.h>

#include <optional>
#include <string>

namespace kiln {

struct LoadOptions {
  /// The type to convert to, with a note on standard error if that rounds any value. Floats for an
  /// integer type, and integers that do not fit, are refused. By default, the file's own type, or
  /// i64 for uint32 and uint64.
  std::optional<DType> type = {};
};

/// Reads a file of any byte order, memory order and header version. Throws ErrorCode::io if it
/// cannot be read, and ErrorCode::argument if its values are refused.
KILN_API Array load_array(const std::string& path, const LoadOptions& options = {});

/// Writes the whole file, or throws ErrorCode::io and leaves `path` as it was. NumPy has no bf16,
/// so that is written as f32.
KILN_API void save_array(const std::string& path, const Buffer& array);

}  // namespace kiln
