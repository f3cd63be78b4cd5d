#include "planner/gpu/arrange.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "planner/attachment.h"
#include "planner/companions.h"
#include "planner/gpu/blocks.h"
#include "planner/gpu/companions.h"
#include "planner/gpu/products.h"
#include "planner/gpu/tiles.h"
#include "planner/gpu/warpgroups.h"
#include "targets/gpu_costs.h"

namespace kiln::planner::gpu {
namespace {

constexpr const targets::GpuCosts& kCosts = targets::kGpuCosts;

// The blocks of a product that the tuner may change, and the largest that it is offered.
constexpr std::int64_t kLeastTunedSide = 8;
constexpr std::int64_t kMostTunedSide = 256;
// The tuner is offered no smaller block of a product: it would not fill a tensor core's tile.
constexpr std::int64_t kLeastOfProduct = 16;

// The blocks of a cluster that the tuner is offered. Larger ones leave multiprocessors unused.
constexpr int kCluster = 2;

class Arranger {
 public:
  Arranger(Group& group, DecisionLog& log)
      : group_(group),
        log_(log),
        root_(group.root()),
        stage_(group.stage(root_)),
        constraints_(group.constraints(root_)),
        nest_(group.nest(root_)),
        extents_(group.extents(root_)),
        product_(as_product(group, root_)),
        by_warpgroups_(choose_warpgroups(group, log)) {}

  void run() {
    choose_blocks();
    choose_split();
    const Widths block = group_.outer_block();
    const GroupStyle style{is_chained(group_), narrowest_element(group_, group_.stages()),
                           by_warpgroups_, choose_chained_warps(), is_decoding(group_)};
    for (auto stage = group_.stages().rbegin(); stage != group_.stages().rend(); ++stage) {
      Widths widths = group_.widths(*stage, block);
      if (*stage != root_) block_member(*stage);
      for (std::size_t axis = 0; axis < widths.size(); ++axis) {
        for (const std::int64_t size : group_.nest(*stage).blocks[axis])
          widths[axis] = size == schedules::kWhole ? widths[axis] : std::min(widths[axis], size);
      }
      group_.nest(*stage).vector_axis = choose_vector_axis(group_, *stage, widths);
      group_.nest(*stage) = tile_stage(group_, *stage, widths, style, log_);
    }
    for (const int member : group_.members()) {
      if (crossed_axis(group_.graph(), member, group_.nest(member)) >= 0)
        group_.nest(member) = spread_over_threads(group_, member, block);
    }
    choose_parallel();
    choose_persistent();
    choose_cluster();
  }

 private:
  void choose_blocks() {
    Widths block = gpu::best_blocking(group_).block;
    const bool is_settled = by_warpgroups_ && product_ && product_->wgmma != nullptr;
    if (is_settled) block_for_warpgroups(group_, *product_, block, log_);
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (!constraints_.blocks[axis].empty() || !may_block(group_, axis)) continue;
      const std::int64_t whole = power_of_two_above(extents_[axis]);
      const std::int64_t first = block[axis];
      const bool all_follow = std::ranges::all_of(
          group_.stages(), [&](int stage) { return group_.follows(stage, axis); });
      const bool reduces = axis >= stage_.rank();
      // Blocks of an axis that a member does not follow compute all of that member again.
      if (first >= extents_[axis] && !all_follow && !reduces && !product_) continue;

      std::int64_t size = first;
      if (!product_ || (first >= kLeastTunedSide && !is_settled)) {
        const std::int64_t least = !product_ ? 1 : std::min<std::int64_t>(first, kLeastOfProduct);
        const std::int64_t most = !product_ ? whole : std::min<std::int64_t>(whole, kMostTunedSide);
        size = log_.choose(
            root_, fmt::format("block.{}", axis),
            {first, std::max(first / 2, least), std::max(first, std::min(first * 2, most))});
      }
      if (reduces && required_instruction(stage_, group_.machine()) != nullptr)
        size = ir::round_up(size, product_->mma->depth());
      // A call may bring far more than is typical.
      if (size < extents_[axis] || !as_integer(stage_.axes[axis].extent))
        nest_.blocks[axis] = {size};
    }
  }

  [[nodiscard]] int axis_to_split() const {
    if (stage_.scan_axis() >= 0) return stage_.scan_axis();
    if (stage_.reduction.ordered) return stage_.rank();
    return static_cast<int>(std::max_element(extents_.begin() + stage_.rank(), extents_.end()) -
                            extents_.begin());
  }

  // A long reduction or scan with few results has to be shared out along its own axis.
  void choose_split() {
    if (has_companions(group_)) {
      nest_ = split_crossed_axis(group_, group_.machine().gpu->multiprocessors, log_);
      return;
    }
    if (constraints_.split_axis >= 0) {
      if (constraints_.parts > 1)
        std::tie(nest_.split_axis, nest_.parts) =
            std::pair(constraints_.split_axis, constraints_.parts);
      return;
    }
    if (!may_split(group_) || constraints_.parallel) return;
    const Widths block = group_.outer_block();
    double terms = 1;
    double depth = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      const bool is_free = stage_.axes[axis].role == Role::free;
      terms *= static_cast<double>(is_free ? block[axis] : extents_[axis]);
      depth *= static_cast<double>(is_free ? 1 : extents_[axis]);
    }
    const int axis = axis_to_split();
    const double most = std::min(
        {product_ ? depth / kCosts.split.least_part_depth : terms / kCosts.split.least_part_terms,
         depth / kCosts.split.least_terms_of_result, static_cast<double>(extents_[axis]),
         kCosts.split.most_parts});
    const double processors = group_.machine().gpu->multiprocessors;
    const double wanted =
        processors *
        (product_ && !is_decoding(group_) ? 1 : kCosts.split.blocks_per_multiprocessor) /
        count_blocks(group_, root_, block);
    // A split scan reads its terms twice, which pays only if most processors would be idle.
    if (wanted <
        (stage_.scan_axis() >= 0 ? kCosts.split.least_scan_parts : kCosts.split.least_parts))
      return;
    const auto parts = [&](double count) {
      const auto whole = static_cast<std::uint64_t>(std::max(1.0, std::min(count, most)));
      // Keys mostly come in powers of two, and parts that are alike then have no edges.
      return static_cast<std::int64_t>(is_online(group_) ? std::bit_floor(whole) : whole);
    };
    nest_.parts =
        log_.choose(root_, "split",
                    {parts(wanted), parts(wanted * 2), parts(wanted / 2), parts(wanted * 4), 1});
    if (nest_.parts > 1) nest_.split_axis = axis;
  }

  // A fused product cuts what the root's blocks leave too large.
  void block_member(int member) {
    const auto product = as_product(group_, member);
    if (!product || is_companion(group_, member)) return;
    const Stage& stage = group_.stage(member);
    for (int axis = 0; axis < stage.axis_count(); ++axis) {
      if (!group_.constraints(member).blocks[axis].empty()) continue;
      std::int64_t most = as_integer(stage.axes[axis].extent).value_or(ir::kMaxExtent);
      if (const int outer = group_.axes(member)[axis].exactly;
          outer >= 0 && nest_.blocks[outer][0] != schedules::kWhole)
        most = std::min(most, nest_.blocks[outer][0]);
      const bool is_side = axis == product->rows[0] || axis == product->column;
      if (most <= (is_side || axis == product->inner ? kCosts.product.most_of_member : 1)) continue;
      group_.nest(member).blocks[axis] = {axis == product->inner ? product_depth(group_, member)
                                          : is_side              ? kCosts.product.most_of_member / 2
                                                                 : 1};
    }
  }

  void choose_parallel() {
    for (const int axis : constraints_.parallel.value_or(nest_.order)) {
      const bool possible = is_parallelisable(group_, root_, axis);
      if (constraints_.parallel && !possible) {
        group_.refuse(root_, fmt::format("blocks of {} cannot be thread blocks, since they "
                                         "update the same results",
                                         stage_.axes[axis].name));
      }
      if (constraints_.parallel ||
          (possible && nest_.blocks[axis][0] != schedules::kWhole && axis != crossed_axis(group_)))
        nest_.parallel.push_back(axis);
    }
  }

  [[nodiscard]] std::int64_t choose_chained_warps() {
    const std::int64_t few = kCosts.tile.chained_warps_down;
    if (!product_ || product_->mma == nullptr || !is_chained(group_) || by_warpgroups_ ||
        constraints_.tile[product_->rows[0]] != 0)
      return few;
    // Wide rows of sums leave no registers for the scores of a tall tile.
    const bool is_wide = group_.outer_block()[product_->column] > kCosts.product.small_side ||
                         has_companions(group_);
    return log_.choose(root_, "warps",
                       {is_wide && !is_decoding(group_) ? 2 * few : few, few, 2 * few});
  }

  // Warpgroups fetch the next tile's operands during this one's epilogue, which warps do not.
  void choose_persistent() {
    nest_.persistent = constraints_.persistent;
    if (!nest_.persistent && (product_ || by_warpgroups_) && nest_.parallel_depth() > 0)
      nest_.persistent = log_.decide(root_, "persistent", by_warpgroups_);
  }

  // Blocks that lie along one side of a product share the other side's operand.
  void choose_cluster() {
    const auto is_parallel = [&](int axis) { return std::ranges::count(nest_.parallel, axis) > 0; };
    if (constraints_.cluster_axis >= 0) {
      if (!is_parallel(constraints_.cluster_axis)) {
        group_.refuse(root_, fmt::format("a cluster's axis must be parallel, and {} is not",
                                         stage_.axes[constraints_.cluster_axis].name));
      }
      nest_.cluster_axis = constraints_.cluster_axis;
      nest_.cluster_blocks = constraints_.cluster_blocks;
      return;
    }
    if (!by_warpgroups_ || !product_ || product_->wgmma == nullptr ||
        !is_available(*product_->wgmma, group_.machine()))
      return;
    Widths axes = {-1};
    for (const int axis : {product_->rows[0], product_->column}) {
      if (is_parallel(axis) &&
          ir::ceil_div(extents_[axis], group_.outer_block()[axis]) % kCluster == 0)
        axes.push_back(axis);
    }
    nest_.cluster_axis = static_cast<int>(log_.choose(root_, "cluster", axes));
    if (nest_.cluster_axis >= 0) nest_.cluster_blocks = kCluster;
  }

  Group& group_;
  DecisionLog& log_;
  int root_;
  const Stage& stage_;
  const StageConstraints& constraints_;
  LoopNest& nest_;
  Widths extents_;
  std::optional<Product> product_;
  bool by_warpgroups_;
};

}  // namespace

Group arrange_loops(Group group, DecisionLog& log) {
  Arranger(group, log).run();
  return group;
}

}  // namespace kiln::planner::gpu
