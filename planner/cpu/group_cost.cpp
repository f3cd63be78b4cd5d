#include "planner/cpu/group_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "graph/masks.h"
#include "ir/algebra/build.h"
#include "planner/companions.h"
#include "planner/costs.h"
#include "planner/cpu/layers.h"
#include "planner/cpu/packing.h"
#include "planner/cpu/sorts.h"
#include "planner/embeddings.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

// A guess at how much of an axis a mask leaves.
constexpr double kUnmaskedShare = 0.5;
// The cycles that a row with a halo adds to its points': it is unaligned, and ends in a partial
// tile.
constexpr double kRaggedRow = 24;
// Data that is used again only along an axis this short stays in registers.
constexpr std::int64_t kShortAxis = 4;
// The search takes a later axis over an earlier one only for more than a rounding error, and stops
// at blocks that are this many times slower than the best.
constexpr double kTie = 0.9999;
constexpr double kHopelessSlowdown = 2;

class GroupModel {
 public:
  GroupModel(const Group& group, Splitting splitting)
      : group_(group),
        splitting_(splitting),
        machine_(group.machine()),
        extents_(group.extents(group.root())) {
    for (int axis = group.stage(group.root()).rank(); axis < std::ssize(extents_); ++axis) {
      const auto [begin, end] =
          unmasked_range(group.graph(), group.root(), axis, [](int) { return true; });
      if (end - begin != group.stage(group.root()).axes[axis].extent)
        unmasked_share_ *= kUnmaskedShare;
    }
    std::map<int, int> readers;
    for (const int stage : group.stages()) {
      for (const auto& [tensor, ranges] : group.reads(stage)) ++readers[tensor];
    }
    for (const int stage : group.stages()) parts_.push_back(describe(stage, readers));
  }

  [[nodiscard]] double cycles(const Widths& block) const {
    const Stage& root = group_.stage(group_.root());
    double tasks = 1;
    double steps = 1;
    for (int axis = 0; axis < root.axis_count(); ++axis) {
      if (block[axis] < extents_[axis] && !may_cut(group_, axis))
        return std::numeric_limits<double>::infinity();
      (axis < root.rank() ? tasks : steps) *=
          static_cast<double>(ir::ceil_div(extents_[axis], block[axis]));
    }
    // Blocks that do not divide an axis are on average smaller than asked for.
    Widths average = block;
    for (std::size_t axis = 0; axis < block.size(); ++axis)
      average[axis] = ir::ceil_div(extents_[axis], ir::ceil_div(extents_[axis], block[axis]));

    double total = tasks * kCosts.threads.task;
    double working_set = 0;
    double reused_bytes = 0;
    double local_bytes = 0;
    for (const Part& part : parts_) {
      const double runs = tasks * (part.each_step ? steps * unmasked_share_ : 1);
      total += runs * (kCosts.loop.block + arithmetic(part, average));
      for (const Access& access : part.accesses) {
        const auto [bytes, pieces] = footprint(access, average);
        if (access.is_local && access.is_first) local_bytes += bytes;
        if (access.is_reused) reused_bytes += bytes * runs;
        if (access.is_reused && access.is_first) working_set += bytes;
        if (!access.is_local && access.is_first)
          total += fetching(access, (bytes + pieces * kCosts.memory.bytes_lost_per_run) * runs);
      }
    }
    total += reused_bytes * cost_per_byte(working_set);
    total *= 1 + std::max(0.0, std::log2(local_bytes / kCosts.memory.most_local_bytes));

    // A reduction by itself can be split, however few its results are.
    const bool may_be_split = splitting_ == Splitting::open &&
                              (root.is_sort() ? is_worth_splitting(group_, group_.root())
                                              : root.has_reduction() && !root.reduction.sequential);
    if (tasks == 1 && parts_.size() == 1 && may_be_split)
      return std::min(total, total / machine_.threads * kCosts.threads.slowdown_of_split +
                                 2 * kCosts.threads.launch);
    tasks = parallel_blocks(group_, block);
    if (machine_.threads == 1 || tasks == 1) return total;
    // Smaller tasks waste less.
    return total / tasks * (std::ceil(tasks / machine_.threads) + kCosts.threads.imbalance) +
           kCosts.threads.launch;
  }

 private:
  struct Access {
    AccessRanges ranges;
    Widths shape;
    double element_bytes;
    bool is_local;
    /// Whether it matters that it stays in a cache; and that no earlier access brought it there.
    bool is_reused;
    bool is_first;
    /// A constant operand of a reduction is packed in the order in which it is read.
    bool is_packed;
  };

  struct Part {
    int stage;
    Widths extents;
    int rank;
    bool each_step;
    double lanes;
    double loop_cycles;
    double epilogue_cycles;
    std::vector<Access> accesses;
    std::optional<Layer> layer;
    /// It is a map with a halo along its rows.
    bool has_ragged_rows = false;
  };

  Part describe(int number, const std::map<int, int>& readers) {
    const Graph& graph = group_.graph();
    const Stage& stage = graph.stages[number];
    Part part{number, group_.extents(number), stage.rank(), false,
              static_cast<double>(native_lanes(stage, machine_))};
    for (int axis = graph.stages[group_.root()].rank(); axis < std::ssize(extents_); ++axis)
      part.each_step |= group_.follows(number, axis);
    part.loop_cycles = stage.has_reduction() ? instructions_per_term(group_, number) /
                                                   kCosts.core.instructions_per_cycle
                                             : 0;
    if (stage.is_sort()) part.loop_cycles += part.lanes * cycles_per_key(group_, number);
    const std::vector<Expr> epilogue = stage.epilogue();
    part.epilogue_cycles =
        std::max(total_instructions(epilogue), static_cast<double>(reads_in(epilogue).size())) /
            kCosts.core.instructions_per_cycle +
        kCosts.loop.store;
    part.layer = find_layer(group_, number);
    if (!stage.has_reduction() && stage.rank() > 0) {
      const AccessRange& row = group_.axes(number)[stage.rank() - 1];
      part.has_ragged_rows = row.high > row.low;
    }

    // Padding writes only its border. A member shares its buffer with its source.
    const auto embedding = find_embedding(group_.problem(), graph, number);
    const double written = embedding ? 1 - group_.typical_elements(embedding->source) /
                                               std::max(group_.typical_elements(number), 1.0)
                                     : 1;
    part.epilogue_cycles *= written;
    if (embedding && (number == group_.root() || group_.contains(embedding->source)))
      seen_.push_back(embedding->source);

    // Data is used again if some axis does not move it, or if it is read across its rows.
    const std::vector<Expr> reads = reads_in(stage.expressions());
    const auto revisits = [&](int tensor) {
      return std::ranges::any_of(reads, [&](const Expr& read) {
        if (read->value != tensor) return false;
        for (int axis = 0; axis < stage.axis_count(); ++axis) {
          if (part.extents[axis] > kShortAxis && !uses(read, axis)) return true;
        }
        return !stage.has_reduction() &&
               group_.stride_along(read, stage.rank() - 1) >= kCosts.memory.line_elements;
      });
    };
    const auto access = [&](int tensor, AccessRanges ranges, bool is_reused) {
      Widths shape;
      for (const Expr& extent : graph.tensors[tensor].shape)
        shape.push_back(std::max<std::int64_t>(group_.typical(extent), 1));
      const int producer = graph.tensors[tensor].producer;
      const bool is_local =
          producer != group_.root() && group_.contains(producer) && !group_.nest(producer).stored;
      const bool is_first = std::ranges::find(seen_, tensor) == seen_.end();
      seen_.push_back(tensor);
      const bool inside = producer != group_.root() && group_.contains(producer);
      part.accesses.push_back({std::move(ranges), shape,
                               static_cast<double>(size_of(graph.tensors[tensor].type)), is_local,
                               is_reused || inside, is_first,
                               stage.has_reduction() && graph.is_constant(tensor)});
    };
    for (const auto& [tensor, ranges] : group_.reads(number)) {
      if (graph.tensors[tensor].producer != number)
        access(tensor, ranges, readers.at(tensor) > 1 || revisits(tensor));
    }
    if (stage.is_scatter()) return part;
    const AccessRanges& axes = group_.axes(number);
    for (const Result& result : stage.results)
      access(result.tensor, {axes.begin(), axes.begin() + stage.rank()},
             is_companion(group_, number));
    part.accesses.back().element_bytes *= written;
    return part;
  }

  // Vectors run along the last free axis, or along any axis of a reduction.
  [[nodiscard]] double arithmetic(const Part& part, const Widths& block) const {
    double points = 1;
    double terms = 1;
    double row = 1;
    for (int axis = 0; axis < std::ssize(part.extents); ++axis) {
      const double width = group_.axes(part.stage)[axis].width(block, part.extents[axis]);
      (axis < part.rank ? points : terms) *= width;
      if (part.extents[axis] > 1) row = part.loop_cycles > 0 ? std::max(row, width) : width;
    }
    if (part.layer) {
      const int column = part.layer->column;
      row = group_.axes(part.stage)[column].width(block, part.extents[column]);
      terms *= slowdown_of(*part.layer, group_, block);
    }
    const double vectors = std::ceil(row / part.lanes) / row;
    return points * vectors * (terms * part.loop_cycles + part.epilogue_cycles) +
           points * (part.has_ragged_rows ? kRaggedRow : kCosts.loop.row) /
               (part.loop_cycles > 0 ? part.lanes : row);
  }

  // Its bytes, and the separate runs of memory that they make.
  static std::pair<double, double> footprint(const Access& access, const Widths& block) {
    double bytes = access.element_bytes;
    double pieces = 1;
    bool contiguous = true;
    for (int n = static_cast<int>(access.shape.size()) - 1; n >= 0; --n) {
      const double width = access.ranges[n].width(block, access.shape[n]);
      bytes *= width;
      if (!contiguous && !access.is_packed) pieces *= width;
      contiguous &= width == static_cast<double>(access.shape[n]);
    }
    return {bytes, pieces};
  }

  [[nodiscard]] double fetching(const Access& access, double bytes) const {
    double size = access.element_bytes;
    for (const std::int64_t extent : access.shape) size *= static_cast<double>(extent);
    const double first_time = std::min(bytes, size);
    if (size <= static_cast<double>(machine_.l2_bytes) * kCosts.memory.resident_l2)
      return first_time * kCosts.memory.from_l3;
    // A gather may go anywhere, but takes only what it needs.
    const bool gathers = !access.is_reused && std::ranges::any_of(access.ranges, [](auto& r) {
      return r.weights.empty();
    });
    return first_time * kCosts.memory.from_dram +
           (gathers ? 0 : (bytes - first_time) * kCosts.memory.from_l3);
  }

  // Smooth, so that a search by halving always has a slope to follow.
  [[nodiscard]] double cost_per_byte(double working_set) const {
    const auto misses = [&](double capacity) {
      return 1 / (1 + std::pow(capacity / (working_set + 1), kCosts.memory.miss_exponent));
    };
    const auto l2 = static_cast<double>(machine_.l2_bytes);
    return kCosts.memory.from_l1 +
           misses(static_cast<double>(machine_.l1_bytes)) * kCosts.memory.from_l2 +
           misses(l2 * kCosts.memory.effective_l2) * kCosts.memory.from_l3 +
           misses(l2 * kCosts.memory.effective_l3) * kCosts.memory.from_dram;
  }

  const Group& group_;
  Splitting splitting_;
  const Machine& machine_;
  Widths extents_;
  /// A guess at how much of its reduction a mask leaves the root, and so all that is fused there.
  double unmasked_share_ = 1;
  std::vector<int> seen_;
  std::vector<Part> parts_;
};

// The first few halvings go by which gives each thread as many tasks, and may cut rows for nothing.
Blocking with_longer_rows(const GroupModel& model, Blocking best, const Widths& whole,
                          const std::vector<int>& axes) {
  for (const int inner : axes) {
    for (const int outer : axes) {
      while (outer < inner && best.block[inner] < whole[inner] && best.block[outer] > 1) {
        Widths block = best.block;
        block[inner] = std::min(2 * block[inner], whole[inner]);
        block[outer] = ir::ceil_div(block[outer], 2);
        const double cycles = model.cycles(block);
        if (cycles >= best.cycles) break;
        best = {block, cycles};
      }
    }
  }
  return best;
}

}  // namespace

Blocking best_blocking(const Group& group, Splitting splitting) {
  const GroupModel model(group, splitting);
  const StageConstraints& constraints = group.constraints(group.root());
  Blocking current{group.extents(group.root()), 0};
  std::vector<int> open;
  for (int axis = 0; axis < std::ssize(current.block); ++axis) {
    if (constraints.blocks[axis].empty()) {
      if (group.is_blockable(axis)) open.push_back(axis);
    } else if (constraints.blocks[axis][0] != schedules::kWhole) {
      current.block[axis] = std::min(current.block[axis], constraints.blocks[axis][0]);
    }
  }
  const Widths whole = current.block;
  current.cycles = model.cycles(whole);

  // Halves the axis that hurts least, all the way down, and keeps the best seen on the way.
  Blocking best = current;
  while (current.cycles < kHopelessSlowdown * best.cycles) {
    Blocking next{{}, std::numeric_limits<double>::infinity()};
    for (const int axis : open) {
      if (current.block[axis] == 1) continue;
      Widths block = current.block;
      block[axis] =
          static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(block[axis])) / 2);
      if (const double cycles = model.cycles(block); cycles < next.cycles * kTie)
        next = {block, cycles};
    }
    current = next;
    if (current.cycles < best.cycles) best = current;
  }
  return group.stages().size() == 1 ? with_longer_rows(model, best, whole, open) : best;
}

}  // namespace kiln::planner::cpu
