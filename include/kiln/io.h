/// @file
/// Arrays in files: NumPy's .npy and .npz, and .safetensors.
#pragma once

#include <kiln/buffer.h>
#include <kiln/dtype.h>
#include <kiln/visibility.h>

#include <optional>
#include <string>
#include <vector>

namespace kiln {

/// Options of load_array().
struct LoadOptions {
  /// The type to convert to, with a note on standard error if that rounds any value. Floats for an
  /// integer type, and integers that do not fit, are refused. By default, the file's own type.
  std::optional<DType> type = {};
  /// Which array of a .npz or .safetensors file. A file with only one needs no name.
  std::string name = {};
};

/// Reads one array, and no more of the file than that takes. The format is known by the content.
/// Without `options.name`, a `path` that is not a file may be "FILE:NAME". Throws ErrorCode::io if
/// the file cannot be read, and ErrorCode::argument if the name or the values are refused.
KILN_API Array load_array(const std::string& path, const LoadOptions& options = {});

/// What list_arrays() tells of one array in a file.
struct StoredArray {
  /// Its name, which is empty in a .npy file.
  std::string name = {};
  /// The type that load_array() gives by default. If that would refuse the array's type or rank,
  /// there is no type, and the shape is empty.
  std::optional<DType> type = {};
  /// The extent of each dimension.
  Dims shape = {};
};

/// The arrays in a file, in the file's order. It reads only their headers.
KILN_API std::vector<StoredArray> list_arrays(const std::string& path);

/// Writes a whole .npy file, or throws ErrorCode::io and leaves `path` as it was, as it does if a
/// file of another kind is there. NumPy has no bf16, so that is written as f32.
KILN_API void save_array(const std::string& path, const Buffer& array);

}  // namespace kiln
