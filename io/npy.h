// NumPy's .npy files. The public load_array() and save_array() are defined with these.
#pragma once

#include <kiln/buffer.h>

#include "support/files.h"

namespace kiln::io {

/// Writes the array, and leaves committing the file to the caller.
void write_npy(OutputFile& file, const Buffer& array);

}  // namespace kiln::io
