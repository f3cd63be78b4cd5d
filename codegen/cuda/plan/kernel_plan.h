// Every decision about one kernel. The emitter reads it, and adds only the text.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "codegen/cuda/plan/clusters.h"
#include "codegen/cuda/plan/distribution.h"
#include "codegen/cuda/plan/launch_shape.h"
#include "codegen/cuda/plan/steps.h"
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

  // The rest is for shared memory. A buffer that TMA fills has a TmaBox instead.
  std::vector<std::int64_t> shape;
  /// So that what tensor cores read of several rows at once falls in different banks. Otherwise
  /// rows are padded to the same end.
  std::optional<Swizzle> swizzle;
  /// Its one writer fills all of `shape`, with zeros past the `extents` of its block. It can then
  /// be read with no test for the edge.
  bool is_zero_filled = false;
  std::vector<Expr> extents;
  /// For a multistage buffer: the number of its Pipeline. The trips of that loop take turns among
  /// the stages, each `stage_bytes` long.
  std::optional<int> pipeline;
  std::int64_t stage_bytes = 0;
};

/// A loop whose `fetches` run `stages - 1` trips ahead of the rest of its body.
struct Pipeline {
  const tile::Loop* loop = nullptr;
  int stages = 1;
  std::vector<const tile::Compute*> fetches;
  /// The fetches' plain loads become `cp.async`.
  bool is_asynchronous = false;
};

/// Its pointers lead into `kernel`, which its copies share. `module` must outlive it.
struct KernelPlan {
  /// Spreads the computations over the threads, with every local buffer in registers.
  KernelPlan(const tile::Module& module, Kernel kernel, const targets::Gpu& gpu);

  /// Its place in `computes`.
  [[nodiscard]] int number_of(const tile::Compute& compute) const;
  [[nodiscard]] const Distribution& distribution_of(const tile::Compute& compute) const;

  /// The buffer's number, or that of the input whose memory it shares.
  [[nodiscard]] int storage_of(int buffer) const;

  /// The box that TMA copies into a buffer, and its pipeline, or nulls.
  [[nodiscard]] std::pair<const TmaPipeline*, const TmaBox*> box_of(int buffer) const;
  /// The same for the buffer that a factor loads.
  [[nodiscard]] std::pair<const TmaPipeline*, const TmaBox*> box_of(const Expr& factor) const;

  const tile::Module& module;
  std::shared_ptr<const Kernel> kernel;
  targets::Gpu gpu;
  /// In the kernel's order.
  std::vector<const tile::Compute*> computes;
  /// The storage that the kernel writes.
  std::set<int> written;

  /// Of the `extern "C"` function.
  std::string name;
  /// See Launch::is_fallback.
  bool is_fallback = false;
  /// If the schedule asked for `wgmma`, and the GPU has it: why this kernel cannot use it.
  std::string why_not_wgmma;
  /// The same for clusters, in a kernel that is on `wgmma`.
  std::string why_no_cluster;

  Distributions distributions;

  /// One for each buffer.
  std::vector<Placement> placements;
  /// A kernel has only one of these two kinds. Both are in the kernel's order.
  std::vector<Pipeline> pipelines;
  std::vector<TmaPipeline> tma_pipelines;
  std::optional<Cluster> cluster;
  /// All of a block's shared memory, and the first part, through which warps merge reductions.
  std::int64_t shared_bytes = 0;
  std::int64_t allreduce_bytes = 0;
  /// For each thread block.
  Expr scratch_bytes = ir::integer(0);

  LaunchShape launch;
  Steps steps;
};

}  // namespace kiln::cuda::codegen
