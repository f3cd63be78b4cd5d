// How the compiler learns what a problem says of its sizes: as expressions, which the index algebra
// reads bounds and divisors from.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/expr.h"
#include "planner/problem.h"

namespace kiln::planner {

inline bool admits(const SizeClass& of, std::int64_t size) {
  return of.least <= size && size <= of.most && size % of.multiple == 0;
}

/// Whether each size is in its class. No classes admit all sizes.
bool admits(std::span<const SizeClass> classes, std::span<const std::int64_t> sizes);

/// For each size, what stands for it in the graph: a constant, if it is fixed or its class has one
/// member, or else an expression that equals it throughout its class, such as
/// `16 * max(min(N / 16, 64), 17)`.
std::vector<ir::Expr> size_expressions(const Problem& problem);

/// Whether a call could make this extent greater than `length`.
bool may_exceed(const ir::Expr& extent, std::int64_t length);

/// Whether the strides of an argument are among those that Problem::stride_multiple is about. Those
/// of a constant input are not, since only binding reads them.
bool has_classed_strides(const Problem& problem, int argument);

}  // namespace kiln::planner
