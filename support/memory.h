// Large blocks of memory.
#pragma once

#include <cstddef>
#include <string_view>

namespace kiln {

/// Zeroed, aligned to 64 bytes, and in huge pages if it is large. Never null, even for no bytes.
/// Throws ErrorCode::resource if there is not enough.
void* allocate_zeroed(std::size_t bytes);

/// `bytes` is what `memory` was allocated with.
void release(void* memory, std::size_t bytes);

/// Of the machine, or of the container that this runs in.
std::size_t total_memory();

/// Throws ErrorCode::resource unless so much could be allocated now. It is for work by a library
/// that ends the process when an allocation fails, as LLVM does.
void require_headroom(std::size_t bytes, std::string_view purpose);

}  // namespace kiln
