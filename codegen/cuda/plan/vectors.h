// Which of a thread's accesses to one buffer can be one vector.
#pragma once

#include <span>
#include <utility>
#include <vector>

#include "ir/expr.h"

namespace kiln::cuda::codegen {

inline constexpr int kVectorBytes = 16;

struct Access {
  /// In elements, from a start that is aligned to a vector.
  ir::Expr offset;
  ir::Expr predicate;
};

/// Accesses to neighbouring elements, in order: a power of two of them.
struct Run {
  std::vector<std::size_t> members;
  /// It is sure to be aligned, and has one predicate. Otherwise the kernel has to look.
  bool is_whole = true;
};

/// Each access is in exactly one run.
std::vector<Run> find_runs(std::span<const Access> accesses, DType type);

/// A power of two that is sure to divide an i64.
std::int64_t alignment(const ir::Expr& expr);

/// An i64 as the sum of its constant term, which is second, and the rest.
std::pair<ir::Expr, std::int64_t> split_constant(const ir::Expr& expr);

}  // namespace kiln::cuda::codegen
