// The tile IR, cut into kernels and reshaped for them.
#pragma once

#include <functional>

#include "schedules/tile/ir.h"

namespace kiln::cuda::codegen {

using ir::Expr;

/// No block of registers or of shared memory is this wide.
inline constexpr std::int64_t kUnbounded = std::int64_t{1} << 30;

struct Kernel {
  /// The parallel loops, outermost first and without their bodies.
  std::vector<tile::Loop> grid;
  /// What one thread block does.
  tile::Block body;
  /// How many threads a block has, or 0 to leave that to its computations.
  int threads = 0;
  /// Whether the products that ask for warpgroups get them.
  bool has_warpgroups = false;

  /// What the grid says of its indices.
  [[nodiscard]] ir::Facts facts() const;
  /// The lowest index that is above all of the grid's.
  [[nodiscard]] int first_free_index() const;
};

/// May add local buffers to the module.
std::vector<Kernel> split_into_kernels(tile::Module& module, const tile::Block& block);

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
std::vector<int> folded_axes(const tile::Compute& compute);

/// A computation over a box from 0, with no stores yet, whose vectors lie along the last axis.
tile::Compute map_over(std::string name, std::span<const Expr> extents, int first_index,
                       std::int64_t lanes);
std::vector<Expr> indices_of(const tile::Compute& compute);

Expr load_of(int buffer, DType type, std::vector<Expr> position,
             const Expr& predicate = ir::truth(true));
std::vector<Expr> loads_in(const tile::Compute& compute);
/// Those in the terms of its fold.
std::vector<Expr> loads_in_terms(const tile::Compute& compute);
std::vector<Expr> position_of(const Expr& load);
std::vector<tile::Store> stores_of(const tile::Compute& compute);

}  // namespace kiln::cuda::codegen
