// Writing NumPy's .npy files. The public save_array() is defined with these.
#pragma once

#include <kiln/buffer.h>

#include <string>

#include "support/files.h"

namespace kiln::io {

/// Refuses a name that promises another format, which no reader would find in the file.
void check_npy_path(const std::string& path);

/// Writes the array, and leaves committing the file to the caller.
void write_npy(OutputFile& file, const Buffer& array);

}  // namespace kiln::io
