// What stands between a kernel's tile IR and its text: layouts, where each local buffer lives, and
// which loops look ahead.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "codegen/cuda/plan/distribution.h"
#include "codegen/cuda/plan/tma.h"

namespace kiln::cuda::codegen {

enum class MemorySpace : std::uint8_t {
  global,     ///< An argument, a constant or the workspace.
  registers,  ///< Each thread reads only what it has made.
  shared,
  scratch,  ///< The thread block's own part of the workspace, for what fits nowhere else.
};

/// The 16-byte pieces of a row are permuted in groups of `pieces`: each one's number is XORed with
/// one that goes up by `step` every `rows` rows.
struct Swizzle {
  std::int64_t rows;
  std::int64_t step;
  std::int64_t pieces;
};

struct Placement {
  MemorySpace space = MemorySpace::global;
  /// In bytes, from the start of shared memory or of the block's scratch.
  Expr offset;
  /// In elements.
  std::vector<Expr> strides;

  // The rest is for shared memory.
  std::vector<std::int64_t> shape;
  /// So that what tensor cores read of several rows at once falls in different banks. Otherwise
  /// rows are padded to the same end.
  std::optional<Swizzle> swizzle;
  /// If there is one: the computation that writes all of `shape`, with zeros past the `extents` of
  /// its block. The buffer can then be read with no test for the edge.
  const tile::Compute* zero_filler = nullptr;
  std::vector<Expr> extents;
  /// If there is one: the pipelined loop whose trips take turns among copies of the buffer, each
  /// `stage_bytes` long.
  const tile::Loop* ring = nullptr;
  std::int64_t stage_bytes = 0;
};

/// A loop whose `fetches` run `stages - 1` trips ahead of the rest of its body.
struct Pipeline {
  int stages = 1;
  std::vector<const tile::Compute*> fetches;
};

struct Plan {
  /// Has every local buffer in registers.
  Plan(const tile::Module& module, const Kernel& kernel, const targets::Gpu& gpu);

  /// Finds memory for the `buffers` that cannot be in registers, after `reserved` shared bytes.
  void spill(const std::set<int>& buffers, std::int64_t reserved);

  [[nodiscard]] const Distribution& distribution_of(const tile::Compute& compute) const;

  /// The buffer's number, or that of the input whose memory it shares.
  [[nodiscard]] int storage_of(int buffer) const;

  /// The ring that the statement is the user of, or null.
  [[nodiscard]] const TmaPipeline* tma_pipeline_before(const tile::Statement& statement) const;
  /// The box that a factor loads, and its ring, or nulls.
  [[nodiscard]] std::pair<const TmaPipeline*, const TmaBox*> box_of(const Expr& factor) const;
  /// Of a block: those of the distributions, and the producer's if there are rings.
  [[nodiscard]] int threads() const;
  /// With rings, how many blocks stay on each multiprocessor.
  [[nodiscard]] int blocks_per_sm() const;

  const tile::Module& module;
  const Kernel& kernel;
  const targets::Gpu& gpu;
  /// In the kernel's order.
  std::vector<const tile::Compute*> computes;
  Distributions distributions;
  /// One for each buffer.
  std::vector<Placement> placements;
  std::map<const tile::Loop*, Pipeline> pipelines;
  /// A kernel has these or pipelines, but not both.
  std::vector<TmaPipeline> tma_pipelines;
  /// The storage that the kernel writes.
  std::set<int> written;
  std::int64_t shared_bytes = 0;
  /// For each thread block.
  Expr scratch_bytes = ir::integer(0);
};

}  // namespace kiln::cuda::codegen
