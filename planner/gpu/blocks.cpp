#include "planner/gpu/blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/algebra/build.h"
#include "planner/attachment.h"
#include "planner/companions.h"
#include "planner/costs.h"
#include "planner/gpu/companions.h"
#include "planner/gpu/products.h"
#include "planner/gpu/tiles.h"
#include "targets/gpu_costs.h"
#include "targets/gpu_scatters.h"

namespace kiln::planner::gpu {
namespace {

constexpr const targets::GpuCosts& kCosts = targets::kGpuCosts;

constexpr std::int64_t kWarp = 32;
// The search takes an outer axis over an inner one only for more than a rounding error.
constexpr double kTie = 0.9999;

double volume(const Widths& widths) {
  double product = 1;
  for (const std::int64_t width : widths) product *= static_cast<double>(width);
  return product;
}

struct Estimate {
  /// Of all multiprocessors together.
  double cycles = 0;
  double blocks = 0;
  /// In one block: the terms of its largest stage, and the bytes of its fused stages.
  double terms = 0;
  double local_bytes = 0;
  /// In all: what has to be moved, and what is asked for again of tensors that many blocks share.
  double least_bytes = 0;
  double repeated_bytes = 0;
};

class Model {
 public:
  explicit Model(const Group& group)
      : group_(group), graph_(group.graph()), is_product_(as_product(group, group.root())) {
    for (const int number : group.stages()) {
      const Stage& stage = graph_.stages[number];
      const auto product = as_product(group, number);
      const double term = total_instructions(stage.elements()) + step_instructions(stage.reduction);
      prices_[number] = {product && product->mma != nullptr ? product->mma->cost.multiply_add
                                                            : term * kCosts.core.instruction,
                         (total_instructions(stage.epilogue()) + kCosts.core.store_instructions) *
                             kCosts.core.instruction};
    }
  }

  [[nodiscard]] Estimate estimate(const Widths& block) const {
    const int root = group_.root();
    const Widths& extents = group_.extents(root);
    Estimate total{.blocks = count_blocks(group_, root, block)};
    total.cycles = total.blocks * kCosts.core.block;
    std::map<int, double> traffic;
    double local_traffic = 0;
    for (const int number : group_.stages()) {
      const Stage& stage = graph_.stages[number];
      double runs = total.blocks;
      for (int axis = graph_.stages[root].rank(); axis < std::ssize(block); ++axis) {
        if (group_.follows(number, axis))
          runs *=
              std::max(static_cast<double>(extents[axis]) / static_cast<double>(block[axis]), 1.0);
      }
      const Widths widths = group_.widths(number, block);
      const double terms = volume(widths);
      const double points = volume({widths.begin(), widths.begin() + stage.rank()});
      total.terms = std::max(total.terms, terms);
      total.cycles += runs * (terms * prices_.at(number).term + points * prices_.at(number).point);

      // Sums that overflow the registers go to memory and back in every trip.
      if (const double bytes = points * sizeof(float);
          number == root && is_product_ && bytes > kCosts.product.most_sum_bytes)
        total.cycles += runs * 2 * bytes * kCosts.memory.from_dram;
      // A gather may go anywhere, but takes only what it needs.
      for (const auto& [tensor, ranges] : group_.reads(number)) {
        if (group_.contains(graph_.tensors[tensor].producer)) continue;
        const double bytes =
            std::min(footprint(tensor, ranges, block), terms * kCosts.memory.gathered_bytes);
        traffic[tensor] = std::max(traffic[tensor], runs * bytes);
      }
      for (const Result& result : stage.is_scatter() ? std::span<const Result>() : stage.results) {
        const double bytes = footprint(result.tensor, group_.axes(number), block);
        if (!group_.nest(number).is_local()) {
          // A crossing sum is loaded and stored again for each block.
          const bool crosses = crossed_axis(graph_, number, group_.nest(number)) >= 0;
          traffic[result.tensor] =
              crosses ? 2 * runs * points * static_cast<double>(size_of(stage.elements()[0]->type))
                      : total.blocks * bytes;
          continue;
        }
        total.local_bytes += bytes;
        local_traffic += 2 * runs * bytes;
      }
    }
    for (const auto& [tensor, bytes] : traffic) {
      const double first_time = std::min(bytes, footprint(tensor, {}, block));
      total.cycles +=
          first_time * kCosts.memory.from_dram + (bytes - first_time) * kCosts.memory.from_l2;
      total.least_bytes += first_time;
      if (bytes >= kCosts.memory.least_repeats * first_time)
        total.repeated_bytes += bytes - first_time;
    }
    if (total.local_bytes > kCosts.block.spilled_local_bytes)
      total.cycles += local_traffic * kCosts.memory.from_dram;
    return total;
  }

 private:
  // Each separate run of memory loses about a sector. With no ranges, it is the whole tensor's.
  [[nodiscard]] double footprint(int tensor, const AccessRanges& ranges,
                                 const Widths& block) const {
    const graph::Tensor& info = graph_.tensors[tensor];
    auto run = static_cast<double>(size_of(info.type));
    double runs = 1;
    bool contiguous = true;
    for (int n = static_cast<int>(info.shape.size()) - 1; n >= 0; --n) {
      const std::int64_t extent = std::max<std::int64_t>(group_.typical(info.shape[n]), 1);
      const double width = (ranges.empty() ? AccessRange() : ranges[n]).width(block, extent);
      (contiguous ? run : runs) *= width;
      contiguous &= width == static_cast<double>(extent);
    }
    return runs * (run + kCosts.memory.sector_bytes);
  }

  struct Prices {
    double term;
    double point;
  };

  const Group& group_;
  const Graph& graph_;
  bool is_product_;
  std::map<int, Prices> prices_;
};

class Search {
 public:
  explicit Search(const Group& group)
      : group_(group),
        root_(group.root()),
        stage_(group.stage(root_)),
        model_(group),
        processors_(group.machine().gpu->multiprocessors),
        extents_(group.extents(root_)),
        block_(extents_),
        open_(extents_.size()) {}

  Blocking run() {
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      const std::vector<std::int64_t>& given = group_.constraints(root_).blocks[axis];
      open_[axis] = given.empty() && may_block(group_, axis);
      if (open_[axis])
        block_[axis] = axis < stage_.rank() ? 1 : fitted(axis, kCosts.block.producer_depth);
      if (given.empty() || given[0] == schedules::kWhole) continue;
      block_[axis] = std::min(given[0], extents_[axis]);
      if (axis < stage_.rank() && group_.stages().size() > 1 && !may_block(group_, axis))
        return {block_, std::numeric_limits<double>::infinity()};
    }
    const auto product = as_product(group_, root_);
    if (product) shape_product(*product);
    const bool feeds_on_products = shape_for_members();
    if (!product && !feeds_on_products) {
      // Results along a very short axis tend to share much of their terms.
      for (int axis = 0; axis < stage_.rank() && stage_.has_reduction(); ++axis) {
        if (extents_[axis] <= kShortAxis) settle(axis, kShortAxis);
      }
      if (stage_.reduction.sequential) fill_a_warp();
      while (grow()) {
      }
    }
    if (has_companions(group_) && carried_columns(group_) > kCosts.product.most_carried_columns)
      return {block_, std::numeric_limits<double>::infinity()};
    const Estimate estimate = model_.estimate(block_);
    const double busy =
        may_split(group_) ? processors_ : std::min(processors_, parallel_blocks(group_, block_));
    return {block_, estimate.cycles / busy + kCosts.core.launch};
  }

 private:
  [[nodiscard]] std::int64_t fitted(int axis, std::int64_t size) const {
    return std::min(size, power_of_two_above(extents_[axis]));
  }

  void settle(int axis, std::int64_t size) {
    if (axis < 0 || !open_[axis]) return;
    block_[axis] = fitted(axis, size);
    open_[axis] = false;
  }

  // The rows go to the innermost axis as far as it takes them with little waste.
  void shape_rows(const Product& product, std::int64_t rows, Widths& block) const {
    for (const int axis : product.rows) {
      std::int64_t size = fitted(axis, rows);
      const std::int64_t least =
          axis == product.rows[0] && product.mma != nullptr ? product.mma->tile.min_rows : 1;
      while (axis != product.rows.back() && size > least &&
             static_cast<double>(ir::round_up(extents_[axis], size)) >
                 kCosts.product.most_padding * static_cast<double>(extents_[axis]))
        size /= 2;
      if (open_[axis]) block[axis] = size;
      rows = std::max<std::int64_t>(rows / power_of_two_above(block[axis]), 1);
    }
  }

  // The largest tiles that still give every multiprocessor one.
  void shape_product(const Product& product) {
    const bool chained = is_chained(group_);
    std::int64_t rows = (chained && product.mma == nullptr) || product.is_heavy
                            ? kCosts.product.small_side
                            : kCosts.product.large_side;
    std::int64_t columns = size_of(stage_.reduction.components[0].step->type) > size_of(f32)
                               ? kCosts.product.small_side
                               : kCosts.product.large_side;
    Widths block = block_;
    while (true) {
      shape_rows(product, rows, block);
      if (open_[product.column]) block[product.column] = fitted(product.column, columns);
      if ((chained ? rows : columns) == kCosts.product.small_side ||
          parallel_blocks(group_, block) >= processors_)
        break;
      (rows > kCosts.product.small_side ? rows : columns) /= 2;
    }
    block_ = block;
    const std::int64_t chained_depth = product.mma != nullptr ? kCosts.product.chained_tensor_depth
                                                              : kCosts.product.chained_plain_depth;
    // The sums of companions leave fewer registers for a block's terms.
    if (has_companions(group_)) settle(product.inner, chained_depth / 2);
    settle(product.inner, chained ? chained_depth : product_depth(group_, root_));
    for (int axis = 0; axis < stage_.axis_count(); ++axis) settle(axis, block_[axis]);
    for (int axis = stage_.rank(); axis < stage_.axis_count(); ++axis) {
      if (axis != product.inner && group_.constraints(root_).blocks[axis].empty() &&
          may_block(group_, axis))
        block_[axis] = 1;
    }
  }

  // Threads cannot share the terms of a reduction that runs in order, so each needs results of its
  // own.
  void fill_a_warp() {
    std::int64_t wanted = kWarp;
    for (int axis = stage_.rank() - 1; axis >= 0; --axis) {
      if (stage_.axes[axis].role != Role::free) continue;
      if (open_[axis]) block_[axis] = fitted(axis, wanted);
      wanted = std::max<std::int64_t>(wanted / power_of_two_above(block_[axis]), 1);
    }
  }

  bool shape_for_members() {
    bool found = false;
    for (const int member : group_.members()) {
      const auto product = as_product(group_, member);
      if (!product) continue;
      settle(group_.axes(member)[product->rows[0]].exactly, kCosts.product.small_side);
      settle(group_.axes(member)[product->column].exactly, kCosts.product.small_side);
      found |= group_.axes(member)[product->rows[0]].exactly >= 0 &&
               group_.axes(member)[product->column].exactly >= 0;
    }
    return found;
  }

  // A histogram's private copy is merged once for each block, which should be a small part of it.
  [[nodiscard]] double enough_terms() const {
    const double elements = group_.typical_elements(root_);
    const bool is_private =
        stage_.is_scatter() &&
        targets::fits_private_copy(group_.graph().tensors[root_].type, elements);
    if (has_narrow_rows()) return kCosts.block.enough_narrow_terms;
    return std::max(kCosts.block.enough_terms, is_private ? elements / kCosts.block.small_part : 0);
  }

  [[nodiscard]] bool has_narrow_rows() const {
    const auto reduces = [&](int member) { return group_.stage(member).has_reduction(); };
    return !stage_.has_reduction() && std::ranges::any_of(group_.members(), reduces) &&
           narrowest_element(group_, group_.stages()) == 2;
  }

  // Doubles the axis that saves most, while that saves much or the block is still small.
  bool grow() {
    const Estimate now = model_.estimate(block_);
    const bool shares_much =
        !stage_.has_reduction() && now.repeated_bytes > kCosts.block.small_part * now.least_bytes;
    const double room = std::max(shares_much || has_narrow_rows() ? kCosts.block.most_sharing_bytes
                                                                  : kCosts.block.most_local_bytes,
                                 now.local_bytes * kCosts.block.local_growth);
    Widths best;
    Estimate then{.cycles = std::numeric_limits<double>::infinity()};
    for (int axis = stage_.rank() - 1; axis >= 0; --axis) {
      if (!open_[axis] || block_[axis] >= extents_[axis]) continue;
      Widths larger = block_;
      larger[axis] *= 2;
      const Estimate estimate = model_.estimate(larger);
      if (estimate.local_bytes > room) continue;
      if (estimate.cycles < then.cycles * kTie) std::tie(best, then) = std::pair(larger, estimate);
    }
    if (best.empty()) return false;
    const bool fills = then.blocks >= kCosts.block.blocks_to_fill * processors_;
    const bool saves =
        then.cycles <
        now.cycles * (fills || may_split(group_) ? kCosts.block.gain : kCosts.block.gain_unfilled);
    const bool shares_less =
        shares_much && then.repeated_bytes < kCosts.block.sharing_gain * now.repeated_bytes &&
        then.blocks >= processors_ && then.terms <= kCosts.block.most_sharing_terms;
    if (!saves && !shares_less &&
        then.terms > (fills ? enough_terms() : kCosts.block.enough_terms_unfilled))
      return false;
    block_ = best;
    return true;
  }

  const Group& group_;
  int root_;
  const Stage& stage_;
  Model model_;
  double processors_;
  Widths extents_;
  Widths block_;
  std::vector<bool> open_;
};

}  // namespace

Blocking best_blocking(const Group& group) { return Search(group).run(); }

bool is_parallelisable(const Group& group, int number, int axis) {
  const Stage& stage = group.stage(number);
  const graph::Tensor& tensor = group.graph().tensors[number];
  // A chain of scatters may end in any argument's memory.
  const bool rows_are_aligned =
      tensor.shape.size() < 2 || std::ranges::count(group.problem().strided, true) == 0;
  return planner::is_parallelisable(stage, axis) ||
         (stage.is_scatter() && targets::has_atomics(tensor.type, tensor.shape, rows_are_aligned));
}

bool may_split(const Group& group) {
  const Stage& root = group.stage(group.root());
  const auto ends_with_its_part = [&](int member) {
    return !group.nest(member).stored && !is_needed_after_parts(group, member);
  };
  return root.has_reduction() && !root.reduction.sequential &&
         (group.members().empty() ||
          (is_online(group) && std::ranges::all_of(group.members(), ends_with_its_part)));
}

bool is_decoding(const Group& group) {
  const auto product = as_product(group, group.root());
  double rows = 1;
  for (const int axis : product ? product->rows : std::vector<int>())
    rows *= static_cast<double>(group.extents(group.root())[axis]);
  return is_online(group) && rows <= kCosts.online.most_rows_together;
}

bool may_block(const Group& group, int axis) {
  const Stage& root = group.stage(group.root());
  const bool reduces = axis >= root.rank();
  if (!may_cut(group, axis)) return false;
  if (!reduces) return is_parallelisable(group, group.root(), axis);
  return as_product(group, group.root()) || group.is_blockable(axis);
}

bool is_chained(const Group& group) {
  return std::ranges::any_of(group.members(), [&](int member) {
    return group.nest(member).online || as_product(group, member);
  });
}

std::int64_t product_depth(const Group& group, int stage) {
  const MatrixInstruction* mma = as_product(group, stage)->mma;
  if (mma == nullptr) return kCosts.product.plain_depth;
  const bool is_roomy = group.machine().gpu->shared_bytes >= kCosts.product.roomy_shared_bytes;
  return mma->depth() * (is_roomy ? kCosts.product.roomy_steps : kCosts.product.steps);
}

double count_blocks(const Group& group, int stage, const Widths& block) {
  const Widths& extents = group.extents(stage);
  double count = 1;
  for (int axis = 0; axis < group.stage(stage).rank(); ++axis)
    count *= static_cast<double>(ir::ceil_div(extents[axis], block[axis]));
  return count;
}

std::int64_t power_of_two_above(std::int64_t number) {
  return static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(number)));
}

}  // namespace kiln::planner::gpu
