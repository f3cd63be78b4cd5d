// One thread's share of a computation: its points, and the values of expressions at them.
#pragma once

#include <map>
#include <optional>

#include "codegen/cuda/emit/memory.h"

namespace kiln::cuda::codegen {

/// For each axis, how far a point is from the thread's first in the current pass.
using Point = std::vector<std::int64_t>;
/// A value for each component of a reduction.
using State = std::vector<Expr>;

class ThreadTile {
 public:
  ThreadTile(Memory& memory, const ComputeStep& step);
  ThreadTile(const ThreadTile&) = delete;
  ThreadTile& operator=(const ThreadTile&) = delete;

  [[nodiscard]] Memory& memory() const { return memory_; }
  [[nodiscard]] Code& code() const { return memory_.code(); }
  [[nodiscard]] const ComputeStep& step() const { return step_; }
  [[nodiscard]] const tile::Compute& compute() const { return compute_; }
  [[nodiscard]] const Distribution& distribution() const { return distribution_; }
  [[nodiscard]] const ThreadLayout& layout() const { return layout_; }

  /// Emits `body` once for each pass that the threads need to cover these axes.
  void walk(std::span<const int> axes, const Code::Body& body);
  /// Emits `body` in a loop over the current pass of an axis along which the thread has every
  /// point. It is given the loop's index, and a point's offset along the axis must be 0.
  void walk_terms(int axis, const std::function<void(const Expr& term)>& body);
  /// Emits `body` with another layout of the same points.
  void with_layout(ThreadLayout layout, const Code::Body& body);
  /// Emits `body` with the lanes of each warp laid out differently.
  void with_lanes(std::span<const Bit> lanes, const Code::Body& body);

  /// The thread's points along these axes, the last fastest, and otherwise like `base`.
  [[nodiscard]] std::vector<Point> points(std::span<const int> axes, Point base = {}) const;

  /// An expression of the results, or of the reduction's terms. It loads nothing for a point past
  /// the edge. `accumulators` must have been held or be variables.
  Expr result_at(const Expr& expr, const Point& point, const State& accumulators = {});
  Expr term_at(const Expr& expr, const Point& point);

  /// That the point is not past the edge of these axes.
  Expr is_inside(std::span<const int> axes, const Point& point);
  /// Whether the operand is a load that gives zeros past the end of the axis.
  [[nodiscard]] bool is_zero_beyond(const Expr& operand, int axis) const;
  /// That this is the first of the threads that hold its results.
  [[nodiscard]] Expr is_owner() const;

 private:
  [[nodiscard]] ir::Rewriter masking(bool terms) const;
  Expr at(const Expr& masked, const Point& point, const State& accumulators);
  Expr inside(int axis, std::int64_t offset);
  ir::Range passes(int axis, const Expr& count);
  void forget();

  Memory& memory_;
  const ComputeStep& step_;
  const tile::Compute& compute_;
  const Distribution& distribution_;
  ThreadLayout layout_;
  /// For each axis: where the current pass begins.
  std::vector<Expr> starts_;
  ir::Rewriter mask_results_;
  ir::Rewriter mask_terms_;

  // These hold for one scope and one layout.
  ir::Rewriter locate_;
  std::vector<Expr> firsts_;
  std::map<std::pair<int, std::int64_t>, Expr> insides_;
};

}  // namespace kiln::cuda::codegen
