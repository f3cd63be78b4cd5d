// Looking into the tile IR's computations, and making plain ones.
#pragma once

#include <functional>

#include "tile/ir.h"

namespace kiln::cuda::codegen {

using ir::Expr;

/// No block of registers or of shared memory is this wide.
inline constexpr std::int64_t kUnbounded = std::int64_t{1} << 30;

/// For each axis, the most points that it has, from 1 to kUnbounded.
std::vector<std::int64_t> widths_of(const tile::Compute& compute, const ir::Facts& facts);

/// The values of which `end` is the least.
std::vector<Expr> limits_of(const Expr& end);

ir::Facts inside(const tile::Loop& loop, ir::Facts facts);

/// Calls `visit` for each computation, in order, with what is known there.
void for_each_compute(const tile::Block& block, const ir::Facts& facts,
                      const std::function<void(const tile::Compute&, const ir::Facts&)>& visit);

/// The axes that are free, or those that are not, from outermost to innermost.
std::vector<int> free_axes(const tile::Compute& compute);
std::vector<int> reduced_axes(const tile::Compute& compute);

/// A computation over a box from 0, with no stores yet, whose vectors lie along the last axis.
tile::Compute map_over(std::string name, std::span<const Expr> extents, int first_index,
                       std::int64_t lanes);
std::vector<Expr> indices_of(const tile::Compute& compute);

Expr load_of(int buffer, DType type, std::vector<Expr> position,
             const Expr& predicate = ir::truth(true));
std::vector<Expr> loads_in(const tile::Compute& compute);
/// Those in the terms of its reduction.
std::vector<Expr> loads_in_terms(const tile::Compute& compute);
std::vector<Expr> position_of(const Expr& load);
std::vector<tile::Store> stores_of(const tile::Compute& compute);

}  // namespace kiln::cuda::codegen
