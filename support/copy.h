// Moving elements between host buffers of any strides, alignment and type.
#pragma once

#include <kiln/buffer.h>

namespace kiln {

/// Copies every element, converting as the language's `cast` does if the types differ. The shapes
/// must be equal, and the buffers must not overlap. Allocates nothing.
void copy_elements(const Buffer& from, const Buffer& to);

}  // namespace kiln
