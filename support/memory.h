// Large blocks of memory.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace kiln {

/// Zeroed, aligned to 64 bytes, and in huge pages if it is large. Never null, even for no bytes.
/// Throws ErrorCode::resource if there is not enough.
void* allocate_zeroed(std::size_t bytes);

/// `bytes` is what `memory` was allocated with.
void release(void* memory, std::size_t bytes);

/// As allocate_zeroed(), for blocks that are made together and freed one by one. They share huge
/// pages, so none is rounded up to one.
std::vector<std::shared_ptr<void>> allocate_each(std::span<const std::size_t> sizes);

/// Of the machine, or of the container that this runs in.
std::size_t total_memory();

/// Throws ErrorCode::resource unless so much could be allocated now. It is for work by a library
/// that ends the process when an allocation fails, as LLVM does.
void require_headroom(std::size_t bytes, std::string_view purpose);

}  // namespace kiln
