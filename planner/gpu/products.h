// Reductions that use each operand many times over, as a matrix product does.
#pragma once

#include <optional>
#include <vector>

#include "planner/group.h"

namespace kiln::planner::gpu {

/// The two factors of a sum's terms, in the narrow types in which tensor cores multiply them.
struct Factors {
  Expr left;
  Expr right;
  /// How many terms one instruction takes.
  int depth;
};

/// Nothing if this GPU's tensor cores cannot run the reduction.
std::optional<Factors> tensor_factors(const Reduction& reduction, const Gpu& gpu);

/// A warp's tile on tensor cores is a multiple of this in both directions.
inline constexpr int kFragment = 16;

/// Hopper's warpgroups are four warps that multiply together. One takes this many rows at a time,
/// and this many 16-bit terms, which fill a row of swizzled shared memory.
inline constexpr std::int64_t kWarpgroupSide = 64;
inline constexpr std::int64_t kMostWarpgroupColumns = 256;
inline constexpr std::int64_t kMostWarpgroupResults = kWarpgroupSide * kMostWarpgroupColumns;

/// No later chip has them.
inline bool has_warpgroups(const Gpu& gpu) { return gpu.capability == 90; }

struct Product {
  /// The free axes that one operand has and the other lacks, innermost first.
  std::vector<int> rows;
  /// A free axis that only the other has.
  int column;
  /// The reduced axis to go innermost.
  int inner;
  /// How many terms a tensor core takes at once, or 0 if none can.
  int depth;
  /// Each result takes more than one register: it is wide, or its sum is long enough to go in runs.
  bool is_heavy = false;
};

/// The most terms of a float sum that a product adds up in one run.
inline constexpr std::int64_t kLongRun = 16384;

std::optional<Product> as_product(const Group& group, int number);

/// `operand` without a cast that only widens it: what is worth keeping in shared memory.
Expr narrowed(const Expr& operand);

}  // namespace kiln::planner::gpu
