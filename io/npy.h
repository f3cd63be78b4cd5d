// Writing NumPy's .npy files. The public save_array() is defined with these.
#pragma once

#include <kiln/buffer.h>

#include <string>

#include "support/files.h"

namespace kiln::io {

/// What an array that is saved at `path` may replace. Refuses a name that promises another format,
/// which no reader would find in the file.
FileKind npy_kind(const std::string& path);

/// Writes the array, and leaves committing the file to the caller.
void write_npy(OutputFile& file, const Buffer& array);

}  // namespace kiln::io
