#include "planner/cpu/arrange.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "planner/companions.h"
#include "planner/costs.h"
#include "planner/cpu/block_sizes.h"
#include "planner/cpu/group_cost.h"
#include "planner/cpu/products.h"
#include "planner/cpu/registers.h"
#include "planner/cpu/sorts.h"
#include "planner/size_classes.h"
#include "planner/sorts.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// Work that is shared out gives each thread this many tasks, and an axis is long if it gives each
// this many points.
constexpr std::int64_t kTasksPerThread = 2;
constexpr std::int64_t kLongAxisPerThread = 4;
// A fused group has no tiles yet when its blocks are chosen. Those of at least two such units are
// made of whole ones, which suit any vector.
constexpr std::int64_t kBlockUnit = 16;

class GroupArranger {
 public:
  GroupArranger(Group& group, DecisionLog& log)
      : group_(group),
        log_(log),
        root_(group.root()),
        stage_(group.stage(root_)),
        constraints_(group.constraints(root_)),
        nest_(group.nest(root_)),
        extents_(group.extents(root_)) {}

  void run() {
    if (stage_.is_sort() && split_sort()) return;
    if (group_.stages().size() == 1) {
      arrange_alone();
    } else {
      arrange_with_members();
    }
    choose_parallel();
  }

 private:
  // Threads that share each row of a sort take its rows one after another.
  bool split_sort() {
    const auto is_open = [](const auto& sizes) { return sizes.empty(); };
    const bool may_choose = constraints_.split_axis < 0 && !constraints_.parallel &&
                            group_.members().empty() &&
                            std::ranges::all_of(constraints_.blocks, is_open);
    const std::int64_t threads = group_.machine().threads;
    const std::int64_t parts = may_choose && is_worth_splitting(group_, root_)
                                   ? log_.choose(root_, "split", {threads, 2 * threads, 1})
                                   : constraints_.parts;
    if (parts <= 1) return false;
    check_sorted_whole(group_, "it is a sort that is split");
    nest_ = tile_sort(group_, root_);
    std::tie(nest_.split_axis, nest_.parts) = std::pair(stage_.scan_axis(), parts);
    return true;
  }

  void arrange_alone() {
    Widths widths = extents_;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      for (const std::int64_t size : constraints_.blocks[axis])
        widths[axis] = size == schedules::kWhole ? widths[axis] : std::min(widths[axis], size);
    }
    nest_ = tile_stage(group_, root_, {widths, extents_}, log_);
    choose_split();
    if (reuses_panel(group_, root_)) {
      set_outer_blocks(share_out_product(group_, root_, log_), false);
    } else {
      Widths block = best_blocking(group_, Splitting::decided).block;
      if (nest_.split_axis >= 0) block = extents_;
      set_outer_blocks(block, true);
    }
    nest_ = block_for_caches(group_, root_, group_.outer_block(), true, log_);
  }

  void arrange_with_members() {
    const bool is_joint = has_companions(group_);
    if (constraints_.split_axis >= 0 && !is_joint) choose_split();
    set_outer_blocks(best_blocking(group_, Splitting::decided).block, true);
    if (is_joint) nest_ = split_crossed_axis(group_, group_.machine().threads, log_);
    const Widths block = group_.outer_block();
    const GroupTiler tiler(group_, block);
    const int shared_axis = tiler.choose_shared_axis(log_);
    // Producers first, since a stage's vector axis decides how its results are laid out.
    for (const int stage : std::views::reverse(group_.stages()))
      group_.nest(stage) = tiler.tile(stage, shared_axis, log_);
    for (const int stage : group_.stages())
      group_.nest(stage) =
          block_for_caches(group_, stage, group_.widths(stage, block), false, log_);
  }

  // Blocks are whole tiles, so that only the last has a ragged edge.
  void set_outer_blocks(Widths block, bool offer) {
    std::int64_t terms = 1;
    for (const std::int64_t size : block)
      terms = std::min(terms * std::min(size, kCosts.loop.least_block_terms),
                       kCosts.loop.least_block_terms);
    const bool alone = group_.stages().size() == 1;
    for (int axis = stage_.axis_count() - 1; axis >= 0; --axis) {
      if (!constraints_.blocks[axis].empty() || !group_.is_blockable(axis) ||
          !keeps_stored_members_apart(axis))
        continue;
      const std::int64_t unit = alone                           ? nest_.tile[axis]
                                : block[axis] >= 2 * kBlockUnit ? kBlockUnit
                                                                : 1;
      std::int64_t size = offer ? balanced(block[axis], extents_[axis], unit) : block[axis];
      if (offer && extents_[axis] > unit && (!alone || size < extents_[axis])) {
        size = choose_block(root_, fmt::format("block.{}", axis), size, extents_[axis], unit, log_);
      }
      const bool all_follow =
          std::ranges::all_of(group_.stages(), [&](int s) { return group_.follows(s, axis); });
      if (size < extents_[axis]) {
        nest_.blocks[axis] = {size};
      } else if (!as_integer(stage_.axes[axis].extent) && (all_follow || axis >= stage_.rank())) {
        // A call may bring far more than is typical, and should still be shared out and fit a
        // cache.
        const std::int64_t growth = ir::ceil_div(kCosts.loop.least_block_terms, terms);
        const std::int64_t most = ir::round_up(size * growth, unit);
        if (!may_exceed(stage_.axes[axis].extent, most)) continue;
        nest_.blocks[axis] = {most};
        terms *= growth;
      }
    }
  }

  [[nodiscard]] bool keeps_stored_members_apart(int axis) const {
    return axis >= stage_.rank() || may_cut(group_, axis);
  }

  // A long reduction or scan with few results has to be shared out along its own axis.
  void choose_split() {
    if (constraints_.split_axis >= 0) {
      if (constraints_.parts > 1)
        std::tie(nest_.split_axis, nest_.parts) =
            std::pair(constraints_.split_axis, constraints_.parts);
      return;
    }
    const int threads = group_.machine().threads;
    if (threads == 1 || constraints_.parallel || !constraints_.stagings.empty()) return;
    if (stage_.combines) return choose_split_of_scatter();
    if (!stage_.has_reduction() || stage_.reduction.sequential || stage_.is_sort()) return;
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
           extents_[axis] < kLongAxisPerThread * threads)
      ++axis;
    if (results * terms < kCosts.threads.least_terms ||
        extents_[axis] < kTasksPerThread * threads ||
        terms < kCosts.threads.least_terms_per_result * results)
      return;
    // A split scan reads its terms twice.
    if (scans && tiles >= threads) return;
    const bool needed = tiles < static_cast<double>(kTasksPerThread * threads) ||
                        results * kCosts.threads.split_terms_per_result <= terms;
    nest_.parts = log_.choose(
        root_, "split",
        {needed ? kTasksPerThread * threads : 1, threads, std::int64_t{8} * threads, 1});
    if (nest_.parts > 1) nest_.split_axis = axis;
  }

  // A scatter in place costs only what it writes, and a call may bring few updates to much memory.
  [[nodiscard]] bool may_copy_its_tensor() const {
    const auto is_known = [](const Expr& extent) { return as_integer(extent).has_value(); };
    return std::ranges::none_of(group_.graph().program->outputs,
                                [](auto& output) { return output.in_place >= 0; }) ||
           (std::ranges::all_of(group_.graph().tensors[root_].shape, is_known) &&
            std::ranges::all_of(stage_.axes, is_known, &Axis::extent));
  }

  // Each part updates a copy of the tensor, which pays if there are far more updates than elements.
  void choose_split_of_scatter() {
    if (!may_copy_its_tensor()) return;
    const std::int64_t threads = group_.machine().threads;
    double updates = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (is_parallelisable(stage_, axis) &&
          extents_[axis] >= kTasksPerThread * threads * nest_.tile[axis])
        return;
      updates *= static_cast<double>(extents_[axis]);
    }
    const double copies =
        kCosts.threads.updates_per_copied_element * threads * group_.typical_elements(root_);
    const auto axis = std::ranges::find_if(
        extents_, [&](auto size) { return size >= kLongAxisPerThread * threads; });
    if (updates < std::max(kCosts.threads.least_terms, copies) || axis == extents_.end()) return;
    nest_.parts = log_.choose(root_, "split", {threads, 2 * threads, 1});
    if (nest_.parts > 1) nest_.split_axis = static_cast<int>(axis - extents_.begin());
  }

  void choose_parallel() {
    if (constraints_.parallel) {
      for (const int axis : *constraints_.parallel) {
        if (!is_parallelisable(stage_, axis)) {
          group_.refuse(
              root_,
              fmt::format(
                  "blocks of {} cannot run in parallel, since they update the same results{}",
                  stage_.axes[axis].name,
                  stage_.axes[axis].role == Role::reduce || stage_.combines ? "; use split" : ""));
        }
        if (axis == nest_.split_axis) {
          group_.refuse(root_, fmt::format("{} is split, so its parts run in parallel already",
                                           stage_.axes[axis].name));
        }
      }
      nest_.parallel = *constraints_.parallel;
      // An axis that is to be parallel needs blocks to share out.
      for (const int axis : nest_.parallel) {
        const bool open = constraints_.blocks[axis].empty() &&
                          nest_.blocks[axis][0] == schedules::kWhole &&
                          keeps_stored_members_apart(axis);
        const std::int64_t size =
            balanced(ir::ceil_div(extents_[axis], kTasksPerThread * group_.machine().threads),
                     extents_[axis], nest_.tile[axis]);
        if (open) nest_.blocks[axis][0] = size;
      }
      return;
    }
    for (const int axis : nest_.order) {
      if (group_.machine().threads > 1 && nest_.blocks[axis][0] != schedules::kWhole &&
          is_parallelisable(stage_, axis) && axis != nest_.split_axis)
        nest_.parallel.push_back(axis);
    }
  }

  Group& group_;
  DecisionLog& log_;
  int root_;
  const Stage& stage_;
  const StageConstraints& constraints_;
  LoopNest& nest_;
  Widths extents_;
};

}  // namespace

Group arrange_loops(Group group, DecisionLog& log) {
  GroupArranger(group, log).run();
  return group;
}

}  // namespace kiln::planner::cpu
