// Memory in which a stray access faults at once.
#pragma once

#include <kiln/buffer.h>

#include <cstddef>
#include <span>

namespace kiln::testing {

/// Bytes that are all kPoison, flush against an inaccessible page at their end or at their start.
class GuardedMemory {
 public:
  /// As a float of any width it is NaN, and as an integer it is -1.
  static constexpr std::byte kPoison{0xff};

  GuardedMemory(std::size_t bytes, bool flush_with_end);
  ~GuardedMemory();
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }
  /// How many bytes of its pages, those round `bytes()` included, are not poison.
  [[nodiscard]] std::size_t count_touched() const;

 private:
  std::span<std::byte> mapping_;
  std::span<std::byte> bytes_;
};

/// An argument in guarded memory, with `gap` unused elements after each row.
class GuardedArray {
 public:
  GuardedArray(DType type, const Dims& shape, std::int64_t gap, bool flush_with_end);

  [[nodiscard]] const Buffer& buffer() const { return buffer_; }
  /// Whether anything but its elements was written. This poisons the elements.
  [[nodiscard]] bool was_overrun() const;

 private:
  GuardedMemory memory_;
  Buffer buffer_;
};

}  // namespace kiln::testing
