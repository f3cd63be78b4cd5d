// From a stage's expressions to a tile::Compute: reads become loads of buffers, and a reduction
// that is cut into blocks gets its carried state.
#pragma once

#include "tile/lowering/interior.h"
#include "tile/lowering/storage.h"

namespace kiln::lowering {

/// An insertion point: the block, how many loops enclose it, and what they imply.
struct Site {
  tile::Block* block;
  int depth = 0;
  ir::Facts facts;
};

/// Where a reduction stands among the blocks of its reduced axes.
struct Progress {
  Expr resumes = ir::truth(false);
  Expr finishes = ir::truth(true);
  /// Its state between blocks, one for each component.
  std::vector<View> state;
  /// For a split: the part that this is. `state` then has the parts as its first dimension.
  Expr part;
  /// For the stages of a split online softmax: they leave their state, and give no results.
  bool stays_unfinished = false;
  /// A split scan makes two passes. In the second, `state` is what each part ends with.
  bool is_second_pass = false;
  /// For a sum that may go through many blocks: the gate that is 1 if it does, how many have come
  /// before this one, and the f64 totals of its components, by their numbers.
  Expr is_long;
  Expr block = ir::integer(0);
  std::map<int, View> totals;
};

class ComputeBuilder {
 public:
  ComputeBuilder(const planner::ScheduledGraph& scheduled, Storage& storage)
      : scheduled_(scheduled), graph_(scheduled.graph), storage_(storage) {}

  /// Computes a box of a stage.
  void compute(int number, const Box& box, const Progress& progress, const Site& site);
  /// Merges the parts of a split reduction, and gives its results. For a scan, it leaves in each
  /// part the merge of all up to it.
  void merge_parts(int number, std::span<const View> parts, const Site& site);
  void copy(const Storage::Copy& copy, const Box& box, const Site& site);

  /// An expression of a stage's, for a computation whose axes start at index `depth`.
  Expr translate(int number, const Expr& expr, int depth);

  /// The range of a reduced axis that is unmasked anywhere in the box.
  ir::Range trim(int stage, int axis, const Box& box, const ir::Facts& facts);

  /// Where a running maximum keeps its value from before the current block.
  void set_previous(int stage, View view) { previous_[stage] = std::move(view); }
  [[nodiscard]] bool is_online(int maximum) const { return previous_.contains(maximum); }

 private:
  class Translation;
  void compute_with_borders(int number, const graph::Stage& stage, const ir::Facts& known,
                            int uncut, const Box& box, const Progress& progress, const Site& site);
  void compute_borders(int number, const graph::Stage& stage, const ir::Facts& known,
                       const Borders& borders, const Progress& progress, const Site& site);
  tile::Compute build(int number, const graph::Stage& stage, const ir::Facts& known, const Box& box,
                      const Progress& progress, int depth);
  void add_carry(tile::Compute& compute, int number, const graph::Stage& stage,
                 const Progress& progress, Translation& translate);
  static void start_from_earlier_parts(tile::Compute& compute, const graph::Stage& stage,
                                       const Progress& progress, const Translation& translate);
  [[nodiscard]] ir::Range unmasked(int stage, int axis) const;

  const planner::ScheduledGraph& scheduled_;
  const graph::Graph& graph_;
  Storage& storage_;
  std::map<int, View> previous_;
};

/// The shape of the result of one part of a split.
std::vector<Expr> shape_of_a_part(const graph::Stage& stage);

/// The reduction as each part of a split runs it.
graph::Reduction reduction_of_parts(const graph::Reduction& reduction);

}  // namespace kiln::lowering
