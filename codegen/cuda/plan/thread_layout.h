// Which thread holds which point of a computation, and in which register.
#pragma once

#include <cstdint>
#include <vector>

#include "ir/expr.h"

namespace kiln::cuda::codegen {

inline constexpr int kWarpSize = 32;
/// The index that stands for a thread's number in its block.
inline constexpr int kThreadIndex = 63;
/// The same for the number of the block's tile of the grid, and for the thread's warpgroup.
inline constexpr int kBlockIndex = 62;
inline constexpr int kWarpgroupIndex = 61;
inline constexpr int kWarpgroupSize = 128;
inline constexpr std::size_t kWarpgroupBits = 7;

/// What one bit of a register's or a thread's number adds to a point.
struct Bit {
  /// With -1 it adds nothing: threads that differ in it hold the same points.
  int axis = -1;
  std::int64_t step = 0;
};

/// A linear map from the bits of (register, lane, warp) to those of the coordinates. Its image is a
/// box, which is repeated in further registers along each axis. Beyond that, the kernel loops.
struct ThreadLayout {
  /// Lowest first. A thread's first 5 are its lane's, and the rest its warp's.
  std::vector<Bit> registers;
  std::vector<Bit> threads;
  std::vector<std::int64_t> repeats;

  /// The side of the box, and of all its repeats.
  [[nodiscard]] std::int64_t period(int axis) const;
  [[nodiscard]] std::int64_t span(int axis) const { return period(axis) * repeats[axis]; }
  /// How many neighbouring points a thread has.
  [[nodiscard]] std::int64_t run(int axis) const;

  /// Where a thread's first point lies, and how far from it each of its points does, in order.
  [[nodiscard]] ir::Expr thread_offset(int axis) const;
  [[nodiscard]] std::vector<std::int64_t> offsets(int axis) const;

  /// The bits of a thread's number that move it along the axis.
  [[nodiscard]] int thread_mask(int axis) const;

  /// The same over other axes: axis n becomes `axes[n]`, or is dropped if that is -1.
  [[nodiscard]] ThreadLayout renamed(const std::vector<int>& axes, int count) const;
};

/// Appends the bits that lay `count` things, a power of two, `step` apart along an axis.
void add_bits(std::vector<Bit>& bits, int axis, std::int64_t count, std::int64_t step);

}  // namespace kiln::cuda::codegen
