// What the threads of a block do, in order: the tile IR's statements, with pipelines and barriers.
#pragma once

#include <memory>
#include <set>
#include <variant>
#include <vector>

#include "codegen/cuda/plan/accumulation.h"

namespace kiln::cuda::codegen {

struct KernelPlan;
struct Step;

struct ComputeStep {
  const tile::Compute* compute = nullptr;
  /// What it comes to in the interior of a loop, if that is where this step is.
  std::shared_ptr<const tile::Compute> interior = {};
  /// If it has a reduction.
  Accumulation accumulation;
  /// Threads whose numbers differ only in these bits hold the same results. The first stores them.
  int replica_mask = 0;
  /// Those threads must all have read the old results before they are replaced: by the stores, or
  /// by the saves of the carry.
  bool has_barrier_before_stores = false;
  bool has_barrier_before_saves = false;
  /// A scatter that has no atomics, so that one thread makes all its updates.
  bool is_serial = false;
  /// Its `wgmma` is not awaited until the next trip's has started.
  bool stays_in_flight = false;

  [[nodiscard]] const tile::Compute& as_run() const { return interior ? *interior : *compute; }
  /// Whether it is a product on tensor cores that has a guard to respect.
  [[nodiscard]] bool is_guarded() const;
};

/// All the threads that compute wait for one another.
struct Barrier {
  /// Those whose accesses it puts in order.
  std::set<int> buffers;
};

/// Consecutive trips of a loop that have the same code. See plan/interior.h.
struct Phase {
  ir::Range trips;
  bool is_interior = false;
  std::vector<Step> body;
};

struct PlainLoop {
  const tile::Loop* loop = nullptr;
  std::vector<Phase> phases;
};

/// The first fetches start before the loop. Each trip then has one barrier, starts the fetches of a
/// later trip, and runs its body.
struct PipelinedLoop {
  /// Its number in KernelPlan::pipelines.
  int pipeline = 0;
  /// The stages may still be in use from an earlier run of the loop.
  bool has_barrier_first = false;
  std::vector<ComputeStep> fetches;
  /// They need no tests in a trip where this holds.
  Expr is_whole = ir::truth(true);
  std::vector<ComputeStep> whole_fetches;
  std::vector<Phase> phases;
};

/// A loop whose trips each begin and end with a product on warpgroups, between the acquire and the
/// release of its stage. The last one runs a trip late: it starts just after the next trip's first,
/// and is awaited only when that trip's other steps are done. So attention's softmax overlaps with
/// a product.
struct OverlappedLoop {
  /// The steps of a product in a trip.
  static constexpr std::size_t kProductSteps = 3;

  const tile::Loop* loop = nullptr;
  std::vector<Phase> phases;
};

/// What is done to the next stage of one of KernelPlan::tma_pipelines.
struct StageStep {
  enum class Action : std::uint8_t {
    fill,     ///< The producer waits until it is empty, and starts the copies.
    acquire,  ///< The consumers wait until it is full.
    release,  ///< They say that it is empty.
  };
  Action action = Action::fill;
  int tma_pipeline = 0;
};

/// A loop that does nothing but multiply the two boxes of each stage into sums in registers. If the
/// product stays in flight, the tensor cores never drain, and a stage is released one trip late.
struct MainLoop {
  const tile::Loop* loop = nullptr;
  int tma_pipeline = 0;
  ComputeStep product;
};

struct Step : std::variant<ComputeStep, Barrier, PlainLoop, PipelinedLoop, OverlappedLoop,
                           StageStep, MainLoop> {
  using variant::variant;
};

/// For one tile of the grid.
struct Steps {
  /// Of the one thread that feeds the TMA pipelines, if there are any.
  std::vector<Step> producer;
  /// Of the threads that compute.
  std::vector<Step> body;
};

/// For a plan that has all else. A barrier goes wherever a computation reads what another thread
/// may have written since the last one, or writes what another may have read or written.
Steps order_steps(const KernelPlan& plan);

}  // namespace kiln::cuda::codegen
