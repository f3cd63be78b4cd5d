// Static analysis of a plan: what each fused group computes, reads and writes, and which statements
// it is. Nothing is run.
#pragma once

#include <string>
#include <vector>

#include "explain/analysis/executed_work.h"
#include "graph/work/operations.h"
#include "planner/planner.h"
#include "tile/ir.h"

namespace kiln::analysis {

struct TensorAccess {
  std::string tensor;
  DType type = f32;
  double bytes = 0;
  bool is_argument = false;
};

/// The work of one fused group: a nest of blocks, with the packing that is done for it beforehand.
struct GroupWork {
  std::string name;
  /// The user's tensors that are computed here.
  std::vector<std::string> tensors;
  std::vector<TensorAccess> reads;
  std::vector<TensorAccess> writes;
  std::string why_apart;
  /// The tensors whose combiners are not known to be associative, and so run in order.
  std::vector<std::string> in_order;

  Operations least;
  ExecutedWork executed;
  bool has_data_masks = false;
  /// Whether it makes the base that a scatter then updates.
  bool copies_base = false;
  /// Inputs that each call packs, and that would be packed once if they were constant.
  std::vector<std::string> packed_inputs;
  /// In a part of a large program: the bytes that it reads of weights and the like, and those that
  /// the other steps take through the caches before it reads them again.
  double cold_bytes = 0;
  double evicted_bytes = 0;

  [[nodiscard]] double bytes() const;
};

/// Consecutive top-level statements of one group.
struct Segment {
  int group = 0;
  std::size_t first = 0;
  std::size_t count = 0;
};

struct PlanAnalysis {
  /// In the order they run.
  std::vector<GroupWork> groups;
  /// The plan's module, but for its names.
  std::shared_ptr<const tile::Module> module;
  /// All of its `run`, in order.
  std::vector<Segment> segments;

  /// A module that runs only this segment. Its buffers lie where the whole module's do.
  [[nodiscard]] tile::Module module_of(const Segment& segment) const;
};

/// For the plan's typical sizes. `is_tuned` says that its schedule is the tuner's.
PlanAnalysis analyse_plan(const planner::Plan& plan, bool is_tuned);

}  // namespace kiln::analysis
