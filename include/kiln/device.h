/// @file
/// Where kernels run.
#pragma once

#include <kiln/visibility.h>

#include <cstdint>
#include <string>

struct CUstream_st;

namespace kiln {

/// A processor and its memory. Naming one costs nothing: a device that is missing is reported, as
/// ErrorCode::device, by whatever tries to use it.
class Device {
 public:
  /// The kinds of processor that Kiln compiles for.
  enum class Kind : std::uint8_t { cpu, cuda };

  /// The host's processors.
  static constexpr Device cpu() { return {Kind::cpu, 0}; }
  /// An NVIDIA GPU, as the CUDA driver numbers them.
  static constexpr Device cuda(int ordinal = 0) { return {Kind::cuda, ordinal}; }

  /// Whether it is the CPU or a GPU.
  [[nodiscard]] constexpr Kind kind() const { return kind_; }
  /// The GPU's number, or 0 for the CPU.
  [[nodiscard]] constexpr int ordinal() const { return ordinal_; }

  /// Whether both name the same device.
  constexpr bool operator==(const Device&) const = default;

 private:
  constexpr Device(Kind kind, int ordinal) : kind_(kind), ordinal_(ordinal) {}

  Kind kind_;
  int ordinal_;
};

/// The device's name, such as "cpu" or "cuda:0".
KILN_API std::string to_string(Device device);

/// A GPU's queue of work: a cudaStream_t or a CUstream. Null is the legacy default stream.
using Stream = CUstream_st*;

/// Waits for the work on a stream. Throws ErrorCode::out_of_bounds if a call on it, since Kiln last
/// waited, computed a position outside a tensor. On the CPU there is nothing to wait for.
KILN_API void synchronize(Device device, Stream stream = nullptr);

}  // namespace kiln
