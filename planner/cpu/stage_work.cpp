#include "planner/cpu/stage_work.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "graph/masks.h"
#include "graph/rows.h"
#include "ir/algebra/build.h"
#include "planner/constant_panels.h"
#include "planner/costs.h"
#include "planner/cpu/matrix_unit.h"
#include "planner/cpu/packing.h"
#include "planner/cpu/weight_blocks.h"
#include "support/types.h"
#include "targets/cpu_costs.h"

namespace kiln::planner::cpu {
namespace {

constexpr const targets::CpuCosts& kCosts = targets::kCpuCosts;

constexpr std::size_t kMostReadsCompared = 200;
constexpr double kFewestSharedWeights = 1 << 14;

// How a vector is loaded whose lanes lie some elements apart.
enum class LoadKind : std::uint8_t { contiguous, shuffled, gathered };

LoadKind classify(double stride) {
  if (stride == 0 || stride == 1) return LoadKind::contiguous;
  return stride <= kCosts.load.longest_shuffle ? LoadKind::shuffled : LoadKind::gathered;
}

double load_price(double stride, int lanes) {
  switch (classify(stride)) {
    case LoadKind::contiguous: return 1;
    case LoadKind::shuffled: return 1 + kCosts.load.shuffle * std::ceil(stride);
    case LoadKind::gathered: break;
  }
  return kCosts.load.gather_per_lane * lanes;
}

class Describer {
 public:
  explicit Describer(StageWork& work)
      : work_(work), group_(work.group), number_(work.number), stage_(work.stage) {}

  void run(const RegionSize& size) {
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (stage_.axes[axis].role != Role::free) work_.reduced |= 1ULL << axis;
    }
    if (stage_.has_reduction()) describe_reduction(size.reuse);
    for (const Expr& expr : stage_.epilogue())
      describe(expr,
               stage_.has_reduction() && stage_.scan_axis() < 0 ? work_.epilogue : work_.body);
    for (const Result& result : stage_.results) {
      describe_store(result);
      // Philox's rounds are a long chain in one node.
      const bool is_random = contains(result.value, Op::random_bits);
      const int chain =
          result.value->height + (is_random ? traits(Op::random_bits).instructions : 0);
      if (!stage_.has_reduction() && chain > kCosts.core.long_chain)
        work_.latency =
            std::max(work_.latency, kCosts.core.chain_latency * (chain - kCosts.core.long_chain));
    }
    for (int axis = 0; axis < stage_.rank() && !stage_.has_reduction(); ++axis) {
      if (axis != work_.vector_axis) work_.overlaps[axis] = overlap_along(axis);
    }
    bool is_masked = false;
    for (int axis = stage_.rank(); axis < stage_.axis_count(); ++axis) {
      const auto [begin, end] =
          unmasked_range(group_.graph(), number_, axis, [](int) { return true; });
      for (const Expr& read : reads_in(std::vector{begin, end})) work_.ragged |= read->indices;
      is_masked |= begin->last_index >= 0 || end->last_index >= 0;
    }
    const bool has_columns = stage_.axis_count() > stage_.rank() && work_.vector_axis >= 0 &&
                             !has(work_.reduced, work_.vector_axis) && !is_masked &&
                             !work_.matrix_unit;
    for (int axis = 0; axis < stage_.rank() && has_columns; ++axis) {
      if (graph::is_row(stage_.elements(), axis, work_.vector_axis)) work_.rows |= 1ULL << axis;
    }
    work_.forgoes_panels = forgoes_panels();
  }

 private:
  void describe_reduction(const Widths& reuse) {
    std::vector<Expr> staged;
    for (const Operand& operand : operands_of(group_, number_)) {
      if (is_worth_staging(group_, number_, operand, work_.vector_axis, reuse)) {
        described_.insert(operand.expr);
        if (operand.coarse_axis < 0 && operand.coarse_term_axis < 0) staged.push_back(operand.expr);
        const std::uint64_t coarse = operand.coarse_axis < 0 ? 0 : 1ULL << operand.coarse_axis;
        work_.body.push_back({operand.expr->indices & ~coarse, 0, 1});
        if (is_constant(group_, operand)) {
          if (uses(operand.expr, work_.vector_axis) && !has(work_.reduced, work_.vector_axis))
            work_.panel_width = width_of_weights(group_.machine(), operand.expr->type);
          continue;
        }
      } else if (!takes_a_page_a_term(operand, reuse)) {
        continue;
      }
      // Read in place, terms on pages of their own cost in misses about what a copy would.
      work_.packing += staging_cycles(group_, number_, operand, work_.vector_axis) /
                       reuse_of(operand, stage_, reuse);
    }
    work_.matrix_unit = find_matrix_unit(staged);
    for (const Expr& element : stage_.elements()) describe(element, work_.body);
    work_.step = step_instructions(stage_.reduction);
    for (const Component& component : stage_.reduction.components) {
      work_.latency =
          std::max(work_.latency, is_float(component.step->type)
                                      ? kCosts.core.float_latency * (component.step->height + 1)
                                      : component.step->height);
    }
    if (work_.vector_axis >= 0 && has(work_.reduced, work_.vector_axis) &&
        (stage_.reduction.ordered || stage_.scan_axis() >= 0)) {
      // Terms that must stay in order are combined by a scan across the lanes.
      work_.step = (work_.step + kCosts.core.across_lanes * work_.components()) *
                   (std::log2(work_.lanes) + 1);
    }
  }

  // The unit loads whole registers from memory, so it needs both factors as they are staged.
  [[nodiscard]] std::optional<graph::Tensorization> find_matrix_unit(
      const std::vector<Expr>& staged) const {
    const auto contraction = graph::find_contraction(stage_);
    auto unit = contraction ? match_matrix_unit(*contraction, work_.vector_axis, group_.machine())
                            : std::nullopt;
    if (!unit) return std::nullopt;
    const auto [product, axes, is_swapped] = contraction->with_column(work_.vector_axis);
    const targets::MatrixInstruction::Tile& limits = unit->instruction->tile;
    if (work_.widths[work_.vector_axis] < limits.min_columns ||
        work_.widths.back() < limits.min_sum / product.packing ||
        std::ranges::count(staged, product.left.value) == 0 ||
        std::ranges::count(staged, product.right.value) == 0)
      return std::nullopt;
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (axes[axis] == graph::AxisKind::row && work_.widths[axis] >= limits.min_rows)
        unit->row = axis;
    }
    return unit->row < 0 ? std::nullopt : unit;
  }

  [[nodiscard]] bool takes_a_page_a_term(const Operand& operand, const Widths& reuse) const {
    const double gap = bytes_between_terms(group_, stage_, operand);
    return std::isfinite(gap) && gap >= kCosts.memory.page_bytes &&
           reuse_of(operand, stage_, reuse) > kCosts.tile.most_rows;
  }

  void describe(const Expr& expr, std::vector<Work>& items) {
    if (is_data_free(expr) || !described_.insert(expr).second) return;
    if (expr->op == Op::pack_lanes) {
      for (const Expr& read : reads_in({&expr, 1})) packed_reads_[read] = graph::packing_of(expr);
    }
    for (const Expr& operand : expr->operands) describe(operand, items);
    // What uses an accumulator differs at every point.
    const std::uint64_t axes = contains(expr, Op::accumulator) ? ~std::uint64_t{0} : expr->indices;
    Work item{axes, instructions(expr), 0};
    if (expr->op == Op::read) {
      double stride = group_.stride_along(expr, work_.vector_axis);
      const int together = packed_reads_.contains(expr) ? packed_reads_[expr] : 1;
      if (stride == together ||
          (stride > 1 && (is_packed(expr->value) ||
                          (&items == &work_.body && has_panels(expr, work_.vector_axis)))))
        stride = 1;
      item.loads = load_price(stride, work_.lanes);
      const bool crosses_rows = classify(stride) == LoadKind::gathered && std::isfinite(stride);
      for (int axis = 0; axis < stage_.rank() && crosses_rows; ++axis) {
        if (group_.stride_along(expr, axis) == together) item.row_axis = axis;
      }
      item.is_interleaved = is_interleaved(stride);
      // Scalars wait for memory as vectors do, and would otherwise look the faster.
      const bool follows_terms = work_.vector_axis < 0
                                     ? stage_.has_reduction()
                                     : stride == 1 && has(work_.reduced, work_.vector_axis);
      if (follows_terms && &items == &work_.body && is_streamed(expr))
        item.streamed_bytes = static_cast<double>(work_.lanes * size_of(expr->type));
    }
    items.push_back(item);
  }

  [[nodiscard]] bool has_panels(const Expr& read, int axis) const {
    return panel_order(group_.problem(), group_.graph(), read, stage_.rank(), axis,
                       native_lanes(stage_, group_.machine()))
        .has_value();
  }

  [[nodiscard]] bool forgoes_panels() const {
    const int columns = stage_.rank() - 1;
    if (work_.vector_axis == columns || stage_.axis_count() != stage_.rank() + 1) return false;
    return std::ranges::any_of(reads_in(stage_.elements()), [&](const Expr& read) {
      return has_panels(read, columns) &&
             group_.typical_elements(static_cast<int>(read->value)) >= kFewestSharedWeights;
    });
  }

  bool is_packed(std::int64_t tensor) {
    if (!packed_.contains(tensor))
      packed_[tensor] = is_packed_for_map(group_, number_, tensor, work_.vector_axis);
    return packed_[tensor];
  }

  [[nodiscard]] bool is_streamed(const Expr& read) const {
    auto bytes = static_cast<double>(size_of(read->type));
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (work_.widths[axis] > 1 && !uses(read, axis)) return false;
      bytes *= static_cast<double>(work_.widths[axis]);
    }
    return bytes > static_cast<double>(group_.machine().l2_bytes);
  }

  [[nodiscard]] double overlap_along(int axis) const {
    std::vector<Expr> values = stage_.epilogue();
    const std::vector<Expr> reads = reads_in(values);
    const auto slides = [&](const Expr& read) {
      return uses(read, axis) &&
             std::ranges::count(reads, substitute(read, axis, ir::index(axis) + 1)) > 0;
    };
    if (reads.size() < 2 || reads.size() > kMostReadsCompared ||
        std::ranges::none_of(reads, slides))
      return 0;
    // Most of a stencil's loads straddle two cache lines.
    const auto work = [&] {
      return total_instructions(values) +
             kCosts.load.unaligned * static_cast<double>(reads_in(values).size());
    };
    const double one = work();
    for (const Expr& value : stage_.epilogue())
      values.push_back(substitute(value, axis, ir::index(axis) + 1));
    return 2 - work() / one;
  }

  void describe_store(const Result& result) {
    const bool follows_vectors = group_.nest(number_).is_local() || group_.nest(number_).is_copy;
    const double stride =
        follows_vectors ? 1
                        : group_.stride_along(group_.graph().read(result.tensor, stage_.position),
                                              work_.vector_axis);
    // A reduction's results go through a transposing pass; anything else would scatter its lanes.
    const bool reduces = stage_.axis_count() > stage_.rank();
    const double loads = stride <= 1 ? kCosts.store.contiguous
                         : reduces && stage_.is_in_order()
                             ? kCosts.store.transposed
                             : kCosts.store.scatter_per_lane * work_.lanes;
    (reduces ? work_.epilogue : work_.body)
        .push_back({~std::uint64_t{0}, 0, loads, -1, is_interleaved(stride)});
    if (!follows_vectors && !stage_.has_reduction()) describe_rows(result);
  }

  void describe_rows(const Result& result) {
    const Expr element = group_.graph().read(result.tensor, stage_.position);
    const auto size = static_cast<double>(size_of(element->type));
    double bytes = size;
    for (const std::int64_t extent : group_.extents(number_)) bytes *= static_cast<double>(extent);
    if (bytes <= kCosts.store.streamed_l2s * static_cast<double>(group_.machine().l2_bytes)) return;
    work_.written_bytes += size * work_.lanes;
    work_.is_huge |= bytes >= kCosts.store.huge_bytes;
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (axis != work_.vector_axis &&
          group_.stride_along(element, axis) * size < kCosts.memory.page_bytes)
        work_.within_pages |= 1ULL << axis;
    }
  }

  [[nodiscard]] bool is_interleaved(double stride) const {
    if (stage_.has_reduction() || !stage_.is_in_order() || work_.vector_axis < 0 ||
        work_.vector_axis != stage_.rank() - 2)
      return false;
    return static_cast<double>(as_integer(stage_.axes.back().extent).value_or(-1)) == stride;
  }

  StageWork& work_;
  const Group& group_;
  int number_;
  const Stage& stage_;
  std::unordered_set<Expr> described_;
  /// Reads that are packed into lanes, and how many to a lane: their stride along their rows.
  std::unordered_map<Expr, int> packed_reads_;
  /// What is_packed_for_map() has said of some tensors.
  std::map<std::int64_t, bool> packed_;
};

}  // namespace

double StageWork::points(const std::vector<int>& tile, std::uint64_t axes) const {
  double count = 1;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (has(axes, axis))
      count *= axis == vector_axis ? (tile[axis] + lanes - 1) / lanes : tile[axis];
  }
  return count;
}

StageWork describe_work(const Group& group, int stage, const RegionSize& size, int vector_axis) {
  const int lanes = vector_axis < 0 ? 1 : native_lanes(group.stage(stage), group.machine());
  StageWork work{group, stage, group.stage(stage), size.widths, vector_axis, lanes};
  Describer(work).run(size);
  return work;
}

}  // namespace kiln::planner::cpu
