#include "planner/blocking.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "planner/costs.h"
#include "planner/cpu/products.h"
#include "planner/cpu/registers.h"
#include "planner/gpu/arrange.h"
#include "planner/group_cost.h"

namespace kiln::planner {
namespace {

// Less work than this is not worth another thread, and a block of less is mostly overhead.
constexpr double kLeastParallelTerms = 1 << 16;
constexpr std::int64_t kLeastBlockTerms = 1 << 14;

class GroupArranger {
 public:
  GroupArranger(Planning& planning, const Footprints& group)
      : planning_(planning),
        group_(group),
        root_(group.root()),
        stage_(planning.graph.stages[root_]),
        wish_(planning.wishes[root_]),
        nest_(planning.nests[root_]),
        extents_(planning.typical_extents(root_)) {}

  void run() {
    for (const int stage : group_.stages()) start_from_wish(stage);
    if (planning_.problem.machine.gpu) return gpu::arrange_loops(planning_, group_);
    if (group_.stages().size() == 1) {
      arrange_alone();
    } else {
      arrange_with_members();
    }
    choose_parallel();
  }

 private:
  void start_from_wish(int number) {
    const Stage& stage = planning_.graph.stages[number];
    const Wish& wish = planning_.wishes[number];
    LoopNest& nest = planning_.nests[number];
    nest.blocks = wish.blocks;
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (nest.blocks[axis].empty()) nest.blocks[axis] = {schedules::kWhole};
      const bool is_cut = axis == wish.split_axis ||
                          std::ranges::any_of(nest.blocks[axis],
                                              [](auto size) { return size != schedules::kWhole; });
      if (is_cut && nest.online)
        planning_.refuse(number,
                         "it advances with the blocks of its consumer, so it has none of its own");
      if (axis == wish.split_axis && wish.parts > 1 && stage.reduction.sequential) {
        planning_.refuse(number,
                         "it cannot be split: its combiner is not known to be associative, or it "
                         "must be reproducible, so it runs in order");
      }
      if (is_cut && stage.reduction.ordered && axis > stage.rank()) {
        planning_.refuse(number,
                         "its combiner takes terms in order, so only its first reduced axis can be "
                         "blocked or split");
      }
    }
    if (number != root_ &&
        (wish.split_axis >= 0 || !wish.parallel.value_or(std::vector<int>()).empty())) {
      planning_.refuse(number, fmt::format("it is fused, so it runs in the threads of {}",
                                           planning_.name(root_)));
    }
  }

  void arrange_alone() {
    Widths widths = extents_;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      for (const std::int64_t size : wish_.blocks[axis])
        widths[axis] = size == schedules::kWhole ? widths[axis] : std::min(widths[axis], size);
    }
    arrange_registers(planning_, root_, {widths, extents_});
    choose_split();
    if (is_outer_product(planning_, root_)) {
      set_outer_blocks(share_out_product(planning_, root_), false);
    } else {
      Widths block = best_blocking(planning_, group_).block;
      if (nest_.split_axis >= 0) block = extents_;
      set_outer_blocks(block, true);
    }
    block_for_caches(planning_, root_, outer_block(planning_, root_), true);
  }

  void arrange_with_members() {
    if (wish_.split_axis >= 0) choose_split();
    nest_.tile.assign(stage_.axes.size(), 1);
    set_outer_blocks(best_blocking(planning_, group_).block, true);
    const Widths block = outer_block(planning_, root_);
    arrange_registers(planning_, group_, block);
    for (const int stage : group_.stages())
      block_for_caches(planning_, stage, group_.widths(stage, block), false);
  }

  // Blocks are whole tiles, so that only the last has a ragged edge.
  void set_outer_blocks(Widths block, bool offer) {
    std::int64_t terms = 1;
    for (const std::int64_t size : block)
      terms = std::min(terms * std::min(size, kLeastBlockTerms), kLeastBlockTerms);
    const bool alone = group_.stages().size() == 1;
    for (int axis = stage_.axis_count() - 1; axis >= 0; --axis) {
      if (!wish_.blocks[axis].empty() || !is_blockable(planning_, group_, axis) ||
          !keeps_stored_members_apart(axis))
        continue;
      const std::int64_t unit = alone ? nest_.tile[axis] : block[axis] >= 32 ? 16 : 1;
      std::int64_t size = offer ? balanced(block[axis], extents_[axis], unit) : block[axis];
      if (offer && extents_[axis] > unit && (!alone || size < extents_[axis])) {
        size = choose_block(planning_, root_, fmt::format("block.{}", axis), size, extents_[axis],
                            unit);
      }
      const bool all_follow =
          std::ranges::all_of(group_.stages(), [&](int s) { return group_.follows(s, axis); });
      if (size < extents_[axis]) {
        nest_.blocks[axis] = {size};
      } else if (!as_integer(stage_.axes[axis].extent) && (all_follow || axis >= stage_.rank())) {
        // A call may bring far more than is typical, and should still be shared out and fit a
        // cache.
        const std::int64_t growth = ir::ceil_div(kLeastBlockTerms, terms);
        nest_.blocks[axis] = {ir::round_up(size * growth, unit)};
        terms *= growth;
      }
    }
  }

  [[nodiscard]] bool keeps_stored_members_apart(int axis) const {
    return axis >= stage_.rank() || std::ranges::all_of(group_.stages(), [&](int member) {
             return !planning_.nests[member].stored || group_.is_partitioned_by(member, axis);
           });
  }

  // A long reduction or scan with few results has to be shared out along its own axis.
  void choose_split() {
    if (wish_.split_axis >= 0) {
      if (wish_.parts > 1)
        std::tie(nest_.split_axis, nest_.parts) = std::pair(wish_.split_axis, wish_.parts);
      return;
    }
    const int threads = planning_.problem.machine.threads;
    if (threads == 1 || wish_.parallel || !wish_.stagings.empty()) return;
    if (stage_.combines) return choose_split_of_scatter();
    if (!stage_.has_reduction() || stage_.reduction.sequential) return;
    double tiles = 1;
    double results = 1;
    double terms = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      const bool is_free = stage_.axes[axis].role == Role::free;
      (is_free ? results : terms) *= static_cast<double>(extents_[axis]);
      if (is_free) tiles *= static_cast<double>(ir::ceil_div(extents_[axis], nest_.tile[axis]));
    }
    const bool scans = stage_.scan_axis() >= 0;
    int axis = scans ? stage_.scan_axis() : stage_.rank();
    while (!scans && !stage_.reduction.ordered && axis + 1 < stage_.axis_count() &&
           extents_[axis] < std::int64_t{4} * threads)
      ++axis;
    if (results * terms < kLeastParallelTerms || extents_[axis] < std::int64_t{2} * threads ||
        results > 4 * terms)
      return;
    // A split scan reads its terms twice.
    if (scans && tiles >= threads) return;
    const bool needed = tiles < 2.0 * threads || results * 16 <= terms;
    nest_.parts = planning_.choose(
        root_, "split", {needed ? 2 * threads : 1, threads, std::int64_t{8} * threads, 1});
    if (nest_.parts > 1) nest_.split_axis = axis;
  }

  // A scatter in place costs only what it writes, and a call may bring few updates to much memory.
  [[nodiscard]] bool may_copy_its_tensor() const {
    const auto is_known = [](const Expr& extent) { return as_integer(extent).has_value(); };
    return std::ranges::none_of(planning_.graph.program->outputs,
                                [](auto& output) { return output.in_place >= 0; }) ||
           (std::ranges::all_of(planning_.graph.tensors[root_].shape, is_known) &&
            std::ranges::all_of(stage_.axes, is_known, &Axis::extent));
  }

  // Each part updates a copy of the tensor, which pays if there are far more updates than elements.
  void choose_split_of_scatter() {
    if (!may_copy_its_tensor()) return;
    const std::int64_t threads = planning_.problem.machine.threads;
    double updates = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (is_parallelisable(stage_, axis) && extents_[axis] >= 2 * threads * nest_.tile[axis])
        return;
      updates *= static_cast<double>(extents_[axis]);
    }
    const double copies = 4.0 * threads * planning_.typical_elements(root_);
    const auto axis =
        std::ranges::find_if(extents_, [&](auto size) { return size >= 4 * threads; });
    if (updates < std::max(kLeastParallelTerms, copies) || axis == extents_.end()) return;
    nest_.parts = planning_.choose(root_, "split", {threads, 2 * threads, 1});
    if (nest_.parts > 1) nest_.split_axis = static_cast<int>(axis - extents_.begin());
  }

  void choose_parallel() {
    if (wish_.parallel) {
      for (const int axis : *wish_.parallel) {
        if (!is_parallelisable(stage_, axis)) {
          planning_.refuse(
              root_,
              fmt::format(
                  "blocks of {} cannot run in parallel, since they update the same results{}",
                  stage_.axes[axis].name,
                  stage_.axes[axis].role == Role::reduce || stage_.combines ? "; use split" : ""));
        }
        if (axis == nest_.split_axis) {
          planning_.refuse(root_, fmt::format("{} is split, so its parts run in parallel already",
                                              stage_.axes[axis].name));
        }
      }
      nest_.parallel = *wish_.parallel;
      // An axis that is to be parallel needs blocks to share out.
      for (const int axis : nest_.parallel) {
        const bool open = wish_.blocks[axis].empty() &&
                          nest_.blocks[axis][0] == schedules::kWhole &&
                          keeps_stored_members_apart(axis);
        const std::int64_t size = balanced(
            ir::ceil_div(extents_[axis], std::int64_t{2} * planning_.problem.machine.threads),
            extents_[axis], nest_.tile[axis]);
        if (open) nest_.blocks[axis][0] = size;
      }
      return;
    }
    for (const int axis : nest_.order) {
      if (planning_.problem.machine.threads > 1 && nest_.blocks[axis][0] != schedules::kWhole &&
          is_parallelisable(stage_, axis) && axis != nest_.split_axis)
        nest_.parallel.push_back(axis);
    }
  }

  Planning& planning_;
  const Footprints& group_;
  int root_;
  const Stage& stage_;
  const Wish& wish_;
  LoopNest& nest_;
  Widths extents_;
};

}  // namespace

void arrange_loops(Planning& planning, const Footprints& group) {
  GroupArranger(planning, group).run();
}

Widths outer_block(const ScheduledGraph& scheduled, int root) {
  Widths block = scheduled.typical_extents(root);
  const LoopNest& nest = scheduled.nests[root];
  if (nest.split_axis >= 0)
    block[nest.split_axis] = ir::ceil_div(block[nest.split_axis], nest.parts);
  for (std::size_t axis = 0; axis < block.size(); ++axis) {
    if (nest.blocks[axis][0] != schedules::kWhole)
      block[axis] = std::min(block[axis], nest.blocks[axis][0]);
  }
  return block;
}

std::int64_t balanced(std::int64_t size, std::int64_t extent, std::int64_t unit) {
  return ir::round_up(ir::ceil_div(extent, ir::ceil_div(extent, std::max<std::int64_t>(size, 1))),
                      unit);
}

std::int64_t choose_block(Planning& planning, int stage, std::string_view what, std::int64_t size,
                          std::int64_t extent, std::int64_t unit) {
  std::vector<std::int64_t> options = {size};
  for (const double factor : {2.0, 0.5, 1.5, 0.75, 4.0, 0.25}) {
    options.push_back(
        balanced(std::llround(static_cast<double>(std::min(size, extent)) * factor), extent, unit));
  }
  return planning.choose(stage, what, options);
}

}  // namespace kiln::planner
