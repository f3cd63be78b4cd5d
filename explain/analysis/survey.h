// What a plan's groups compute, read and write, and which statements each is. It needs no machine.
#pragma once

#include <string>
#include <vector>

#include "explain/analysis/operations.h"
#include "explain/analysis/performed.h"
#include "planner/planner.h"
#include "tile/ir.h"

namespace kiln::analysis {

struct Flow {
  std::string tensor;
  DType type = f32;
  double bytes = 0;
  bool is_argument = false;
};

/// What runs in one nest of blocks, with the packing that is done for it beforehand.
struct Group {
  std::string name;
  /// The user's tensors that are computed here.
  std::vector<std::string> tensors;
  std::vector<Flow> reads;
  std::vector<Flow> writes;
  std::string why_apart;
  /// The tensors whose combiners are not known to be associative, and so run in order.
  std::vector<std::string> in_order;

  Operations least;
  Performed performed;
  bool has_data_masks = false;
  /// Whether it makes the base that a scatter then updates.
  bool copies_base = false;
  /// Inputs that each call packs, and that would be packed once if they were constant.
  std::vector<std::string> packed_inputs;

  [[nodiscard]] double bytes() const;
};

/// Consecutive top-level statements of one group.
struct Step {
  int group = 0;
  std::size_t first = 0;
  std::size_t count = 0;
};

struct Survey {
  /// In the order they run.
  std::vector<Group> groups;
  /// The plan's module, but for its names.
  std::shared_ptr<const tile::Module> module;
  /// All of its `run`, in order.
  std::vector<Step> steps;

  /// It runs nothing else, and its buffers lie where the whole module's do.
  [[nodiscard]] tile::Module module_of(const Step& step) const;
};

/// For the plan's typical sizes. `is_tuned` says that its schedule is the tuner's.
Survey survey(const planner::Plan& plan, bool is_tuned);

}  // namespace kiln::analysis
