#include "planner/cpu/tile_cost.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <unordered_map>
#include <unordered_set>
#include <utility>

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

// The tiles that are tried: an axis this short may be covered whole, and a stage with no reduction
// takes this many rows, unless it transposes them.
constexpr std::int64_t kShortAxis = 4;
constexpr int kMostRowsOfMap = 4;
// It takes fewer if what they share leaves no more than so many registers.
constexpr int kMostRowsOfCrowdedMap = 2;
constexpr int kCrowdedRegisters = 3;
// A scatter's lanes are known to differ if its position moves by less than this.
constexpr double kLongestScatterStep = 0x1p20;
constexpr std::size_t kMostReadsCompared = 200;
// A tile that ends inside a panel of weights needs wider blocks, and shares cache lines.
constexpr double kSlowdownOfSplitPanels = 1.08;
// Weights in their usual panels are shared with other kernels, so another layout must gain this
// much.
constexpr double kSlowdownWithoutPanels = 1.25;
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

// The time to issue them, on ports of their own.
double issue_cycles(double instructions, double loads) {
  return std::max(instructions / kCosts.core.instructions_per_cycle,
                  loads / kCosts.core.loads_per_cycle);
}

double temporaries(double instructions) {
  if (instructions > kCosts.tile.long_term) return kCosts.tile.long_term_registers;
  return instructions > kCosts.tile.short_term ? kCosts.tile.short_term_registers : 0;
}

bool has(std::uint64_t axes, int axis) { return axis >= 0 && ((axes >> axis) & 1) != 0; }

class TileModel {
 public:
  TileModel(const Group& group, int number, const RegionSize& size, int vector_axis)
      : group_(group),
        number_(number),
        stage_(group.stage(number)),
        widths_(size.widths),
        vector_axis_(vector_axis),
        lanes_(vector_axis < 0 ? 1 : native_lanes(stage_, group.machine())) {
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (stage_.axes[axis].role != Role::free) reduced_ |= 1ULL << axis;
    }
    if (stage_.has_reduction()) describe_reduction(size.reuse);
    for (const Expr& expr : stage_.epilogue())
      describe(expr, stage_.has_reduction() && stage_.scan_axis() < 0 ? epilogue_ : body_);
    for (const Result& result : stage_.results) {
      describe_store(result);
      if (!stage_.has_reduction() && result.value->height > kCosts.core.long_chain)
        latency_ = std::max(
            latency_, kCosts.core.chain_latency * (result.value->height - kCosts.core.long_chain));
    }
    for (int axis = 0; axis < stage_.rank() && !stage_.has_reduction(); ++axis) {
      if (axis != vector_axis_) overlaps_[axis] = overlap_along(axis);
    }
    bool is_masked = false;
    for (int axis = stage_.rank(); axis < stage_.axis_count(); ++axis) {
      const auto [begin, end] =
          unmasked_range(group.graph(), number, axis, [](int) { return true; });
      for (const Expr& read : reads_in(std::vector{begin, end})) ragged_ |= read->indices;
      is_masked |= begin->last_index >= 0 || end->last_index >= 0;
    }
    const bool has_columns = stage_.axis_count() > stage_.rank() && vector_axis_ >= 0 &&
                             !has(reduced_, vector_axis_) && !is_masked && !matrix_unit_;
    for (int axis = 0; axis < stage_.rank() && has_columns; ++axis) {
      if (graph::is_row(stage_.elements(), axis, vector_axis_)) rows_ |= 1ULL << axis;
    }
  }

  [[nodiscard]] std::vector<TileOption> rank() const {
    const double slowdown = forgoes_panels() ? kSlowdownWithoutPanels : 1;
    std::vector<TileOption> options;
    for (std::vector<int>& tile : candidates()) {
      if (std::ranges::find(options, tile, &TileOption::tile) != options.end()) continue;
      const double cycles = total_cycles(tile) * slowdown;
      options.push_back({vector_axis_, std::move(tile), cycles});
    }
    std::ranges::stable_sort(options, {}, &TileOption::cycles);
    return options;
  }

 private:
  // Work that is done once for each point of the tile along `axes`.
  struct Work {
    std::uint64_t axes;
    double instructions;
    double loads;
    /// For a read across rows: an axis along them, whose tile can turn a gather into a transpose.
    int row_axis = -1;
    /// It goes through short rows one after another, which a tile of whole rows takes as one.
    bool is_interleaved = false;
    /// For a reduction's read of something large that it uses only once: the bytes of one vector.
    double streamed_bytes = 0;
  };

  void describe_reduction(const Widths& reuse) {
    std::vector<Expr> staged;
    for (const Operand& operand : operands_of(group_, number_)) {
      if (is_worth_staging(group_, number_, operand, vector_axis_, reuse)) {
        described_.insert(operand.expr);
        if (operand.coarse_axis < 0 && operand.coarse_term_axis < 0) staged.push_back(operand.expr);
        const std::uint64_t coarse = operand.coarse_axis < 0 ? 0 : 1ULL << operand.coarse_axis;
        body_.push_back({operand.expr->indices & ~coarse, 0, 1});
        if (is_constant(group_, operand)) {
          if (uses(operand.expr, vector_axis_) && !has(reduced_, vector_axis_))
            panel_width_ = width_of_weights(group_.machine(), operand.expr->type);
          continue;
        }
      } else if (!takes_a_page_a_term(operand, reuse)) {
        continue;
      }
      // Read in place, terms on pages of their own cost in misses about what a copy would.
      packing_ +=
          staging_cycles(group_, number_, operand, vector_axis_) / reuse_of(operand, stage_, reuse);
    }
    matrix_unit_ = find_matrix_unit(staged);
    for (const Expr& element : stage_.elements()) describe(element, body_);
    step_ = step_instructions(stage_.reduction);
    for (const Component& component : stage_.reduction.components) {
      latency_ = std::max(latency_, is_float(component.step->type)
                                        ? kCosts.core.float_latency * (component.step->height + 1)
                                        : component.step->height);
    }
    if (vector_axis_ >= 0 && has(reduced_, vector_axis_) &&
        (stage_.reduction.ordered || stage_.scan_axis() >= 0)) {
      // Terms that must stay in order are combined by a scan across the lanes.
      step_ = (step_ + kCosts.core.across_lanes * components()) * (std::log2(lanes_) + 1);
    }
  }

  // The unit loads whole registers from memory, so it needs both factors as they are staged.
  [[nodiscard]] std::optional<graph::Tensorization> find_matrix_unit(
      const std::vector<Expr>& staged) const {
    const auto contraction = graph::find_contraction(stage_);
    auto unit = contraction ? match_matrix_unit(*contraction, vector_axis_, group_.machine())
                            : std::nullopt;
    if (!unit) return std::nullopt;
    const auto [product, axes, is_swapped] = contraction->with_column(vector_axis_);
    const targets::MatrixInstruction::Tile& limits = unit->instruction->tile;
    if (widths_[vector_axis_] < limits.min_columns ||
        widths_.back() < limits.min_sum / product.packing ||
        std::ranges::count(staged, product.left.value) == 0 ||
        std::ranges::count(staged, product.right.value) == 0)
      return std::nullopt;
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (axes[axis] == graph::AxisKind::row && widths_[axis] >= limits.min_rows) unit->row = axis;
    }
    return unit->row < 0 ? std::nullopt : unit;
  }

  // As tall and as wide as the unit takes, and as tall as one register.
  [[nodiscard]] std::vector<std::vector<int>> matrix_tiles() const {
    std::vector<std::vector<int>> tiles;
    if (!matrix_unit_ || has(ragged_, matrix_unit_->row)) return tiles;
    const targets::MatrixInstruction& instruction = *matrix_unit_->instruction;
    const int row = matrix_unit_->row;
    for (const int rows : {instruction.tile.max_rows, instruction.shape.m}) {
      std::vector<int>& tile = tiles.emplace_back(stage_.axes.size(), 1);
      tile[row] = static_cast<int>(std::min<std::int64_t>(rows, widths_[row]));
      tile[vector_axis_] = widths_[vector_axis_] > instruction.shape.n
                               ? instruction.tile.max_columns
                               : instruction.shape.n;
    }
    return tiles;
  }

  // Terms past the last full register go through the vector units, whose registers cannot hold all
  // the sums.
  [[nodiscard]] double matrix_cycles(const graph::Tensorization& unit,
                                     const std::vector<int>& tile) const {
    const targets::MatrixInstruction& instruction = *unit.instruction;
    const double count = points(tile, ~std::uint64_t{0});
    const double loads = static_cast<double>(ir::ceil_div(tile[unit.row], instruction.shape.m)) +
                         points(tile, 1ULL << vector_axis_);
    const Expr compensation = graph::compensation_in(stage_.reduction.components[0].element);
    const double trip = std::max(loads * instruction.cost.load,
                                 compensation ? points(tile, compensation->indices) : 0);
    double cycles = static_cast<double>(widths_.back()) * trip + instruction.cost.tile +
                    static_cast<double>(3 + 2 * (widths_.back() % instruction.depth())) * count;
    for (int axis = stage_.rank(); axis + 1 < stage_.axis_count(); ++axis)
      cycles *= static_cast<double>(widths_[axis]);
    const Load epilogue = load_of(epilogue_, tile, ~reduced_);
    return cycles + issue_cycles(epilogue.instructions, epilogue.loads);
  }

  [[nodiscard]] bool takes_a_page_a_term(const Operand& operand, const Widths& reuse) const {
    const double gap = bytes_between_terms(group_, stage_, operand);
    return std::isfinite(gap) && gap >= kCosts.memory.page_bytes &&
           reuse_of(operand, stage_, reuse) > kCosts.tile.most_rows;
  }

  void describe(const Expr& expr, std::vector<Work>& work) {
    if (is_data_free(expr) || !described_.insert(expr).second) return;
    if (expr->op == Op::pack_lanes) {
      for (const Expr& read : reads_in({&expr, 1})) packed_reads_[read] = graph::packing_of(expr);
    }
    for (const Expr& operand : expr->operands) describe(operand, work);
    // What uses an accumulator differs at every point.
    const std::uint64_t axes = contains(expr, Op::accumulator) ? ~std::uint64_t{0} : expr->indices;
    Work item{axes, instructions(expr), 0};
    if (expr->op == Op::read) {
      double stride = group_.stride_along(expr, vector_axis_);
      const int together = packed_reads_.contains(expr) ? packed_reads_[expr] : 1;
      if (stride == together ||
          (stride > 1 &&
           (is_packed(expr->value) || (&work == &body_ && has_panels(expr, vector_axis_)))))
        stride = 1;
      item.loads = load_price(stride, lanes_);
      const bool crosses_rows = classify(stride) == LoadKind::gathered && std::isfinite(stride);
      for (int axis = 0; axis < stage_.rank() && crosses_rows; ++axis) {
        if (group_.stride_along(expr, axis) == together) item.row_axis = axis;
      }
      item.is_interleaved = is_interleaved(stride);
      // Scalars wait for memory as vectors do, and would otherwise look the faster.
      const bool follows_terms =
          vector_axis_ < 0 ? stage_.has_reduction() : stride == 1 && has(reduced_, vector_axis_);
      if (follows_terms && &work == &body_ && is_streamed(expr))
        item.streamed_bytes = static_cast<double>(lanes_ * size_of(expr->type));
    }
    work.push_back(item);
  }

  [[nodiscard]] bool has_panels(const Expr& read, int axis) const {
    return panel_order(group_.problem(), group_.graph(), read, stage_.rank(), axis,
                       native_lanes(stage_, group_.machine()))
        .has_value();
  }

  // Whether it is a matrix product with many weights, but has no vectors along its rows of results.
  [[nodiscard]] bool forgoes_panels() const {
    const int columns = stage_.rank() - 1;
    if (vector_axis_ == columns || stage_.axis_count() != stage_.rank() + 1) return false;
    return std::ranges::any_of(reads_in(stage_.elements()), [&](const Expr& read) {
      return has_panels(read, columns) &&
             group_.typical_elements(static_cast<int>(read->value)) >= kFewestSharedWeights;
    });
  }

  bool is_packed(std::int64_t tensor) {
    if (!packed_.contains(tensor))
      packed_[tensor] = is_packed_for_map(group_, number_, tensor, vector_axis_);
    return packed_[tensor];
  }

  [[nodiscard]] bool is_streamed(const Expr& read) const {
    auto bytes = static_cast<double>(size_of(read->type));
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (widths_[axis] > 1 && !uses(read, axis)) return false;
      bytes *= static_cast<double>(widths_[axis]);
    }
    return bytes > static_cast<double>(group_.machine().l2_bytes);
  }

  // A few rows side by side keep memory busiest, each of them taken a few lines at a time.
  [[nodiscard]] double streaming_cycles(const std::vector<int>& tile) const {
    double bytes = 0;
    double streams = 0;
    for (const Work& item : body_) {
      if (item.streamed_bytes == 0) continue;
      bytes += item.streamed_bytes * points(tile, item.axes);
      streams += points(tile, item.axes & ~reduced_);
    }
    return streams == 0 ? 0
                        : bytes / kCosts.memory.stream_bytes_per_cycle *
                              (1 + kCosts.memory.stream_penalty *
                                       std::abs(std::log2(streams / kCosts.memory.best_streams)));
  }

  // For results that no cache of the core's own holds: writing them, and reading as much.
  [[nodiscard]] double writing_cycles(const std::vector<int>& tile) const {
    const double bytes = 2 * written_bytes_ * points(tile, ~std::uint64_t{0});
    // Only a tile of one row can write past the caches. A stencil gains more by sharing its rows.
    const bool forgoes_passing =
        is_huge_ && vector_axis_ >= 0 && points(tile, ~(1ULL << vector_axis_)) > 1 &&
        std::ranges::all_of(overlaps_, [](const auto& overlap) { return overlap.second == 0; });
    return bytes / kCosts.memory.stream_bytes_per_cycle *
           (points(tile, within_pages_) > 1 ? kCosts.store.slowdown_of_shared_pages : 1) *
           (forgoes_passing ? kCosts.store.slowdown_through_caches : 1);
  }

  // The share of a point's work that its neighbour has done already, as in a stencil.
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

  // What is left of a tile's work once its rows have shared theirs. They hold it in registers.
  [[nodiscard]] double unshared_part(const std::vector<int>& tile, double vectors) const {
    double part = 1;
    for (const auto& [axis, overlap] : overlaps_) {
      if (overlap > 0 && tile[axis] > 1)
        part *= (1 - overlap * (1 - 1.0 / tile[axis])) *
                (1 + kCosts.tile.overlap_penalty * overlap * (vectors - 1));
    }
    return part;
  }

  void describe_store(const Result& result) {
    const bool follows_vectors = group_.nest(number_).is_local() || group_.nest(number_).is_copy;
    const double stride =
        follows_vectors ? 1
                        : group_.stride_along(group_.graph().read(result.tensor, stage_.position),
                                              vector_axis_);
    // A reduction's results go through a transposing pass; anything else would scatter its lanes.
    const bool reduces = stage_.axis_count() > stage_.rank();
    const double loads = stride <= 1                       ? kCosts.store.contiguous
                         : reduces && stage_.is_in_order() ? kCosts.store.transposed
                                                           : kCosts.store.scatter_per_lane * lanes_;
    (reduces ? epilogue_ : body_)
        .push_back({~std::uint64_t{0}, 0, loads, -1, is_interleaved(stride)});
    if (!follows_vectors && !stage_.has_reduction()) describe_rows(result);
  }

  void describe_rows(const Result& result) {
    const Expr element = group_.graph().read(result.tensor, stage_.position);
    const auto size = static_cast<double>(size_of(element->type));
    double bytes = size;
    for (const std::int64_t extent : group_.extents(number_)) bytes *= static_cast<double>(extent);
    if (bytes <= kCosts.store.streamed_l2s * static_cast<double>(group_.machine().l2_bytes)) return;
    written_bytes_ += size * lanes_;
    is_huge_ |= bytes >= kCosts.store.huge_bytes;
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (axis != vector_axis_ &&
          group_.stride_along(element, axis) * size < kCosts.memory.page_bytes)
        within_pages_ |= 1ULL << axis;
    }
  }

  [[nodiscard]] bool is_interleaved(double stride) const {
    if (stage_.has_reduction() || !stage_.is_in_order() || vector_axis_ < 0 ||
        vector_axis_ != stage_.rank() - 2)
      return false;
    return static_cast<double>(as_integer(stage_.axes.back().extent).value_or(-1)) == stride;
  }

  [[nodiscard]] double components() const {
    return static_cast<double>(stage_.reduction.components.size());
  }

  [[nodiscard]] std::vector<int> vector_tiles() const {
    if (vector_axis_ < 0) return {1};
    const auto extent = as_integer(stage_.axes[vector_axis_].extent).value_or(lanes_);
    if (extent < lanes_)
      return {static_cast<int>(
          std::bit_ceil(static_cast<unsigned>(std::max<std::int64_t>(extent, 2))))};
    const bool in_order =
        has(reduced_, vector_axis_) && (stage_.reduction.ordered || stage_.scan_axis() >= 0);
    std::vector<int> tiles;
    for (const int vectors : {1, 2, 4, 3, 6, 8}) {
      const bool useful = stage_.has_reduction()
                              ? !in_order
                              : vectors == 2 || vectors == 4 || (vectors == 8 && latency_ > 0);
      const bool fits = std::int64_t{vectors - 1} * lanes_ < widths_[vector_axis_];
      if (vectors == 1 || (useful && fits && !stage_.is_scatter()))
        tiles.push_back(vectors * lanes_);
    }
    return tiles;
  }

  // Whether the rows of a map along `axis` share so many vectors that most would be spilled, as
  // they do the taps and the batch norm of a depthwise filter.
  [[nodiscard]] bool is_crowded(int axis) const {
    if (stage_.has_reduction() ||
        std::ranges::any_of(body_, [](const Work& item) { return item.row_axis >= 0; }))
      return false;
    const auto shared = std::ranges::count_if(body_, [&](const Work& item) {
      return item.loads > 0 && has(item.axes, vector_axis_) && !has(item.axes, axis);
    });
    return shared + kCrowdedRegisters >= group_.machine().vector_registers;
  }

  // One axis besides the vector's is tiled, or two when the vector's is reduced; very short ones
  // may be covered whole.
  [[nodiscard]] std::vector<std::vector<int>> candidates() const {
    std::vector<std::vector<int>> tiles;
    for (const int size : vector_tiles()) {
      tiles.emplace_back(stage_.axes.size(), 1);
      if (vector_axis_ >= 0) tiles.back()[vector_axis_] = size;
    }
    const int most_axes = vector_axis_ >= 0 && !has(reduced_, vector_axis_) ? 1 : 2;
    for (int axis = stage_.rank() - 1; axis >= 0 && !stage_.is_scatter(); --axis) {
      if (axis == vector_axis_ || has(reduced_ | ragged_, axis)) continue;
      const bool is_short =
          as_integer(stage_.axes[axis].extent).value_or(ir::kMaxExtent) <= kShortAxis;
      for (std::size_t n = 0, count = tiles.size(); n < count; ++n) {
        int tiled = 0;
        for (int other = 0; other < stage_.rank(); ++other)
          tiled += other != vector_axis_ && tiles[n][other] > 1 ? 1 : 0;
        if (tiled >= most_axes + (is_short ? 1 : 0)) continue;
        for (int rows = 2;
             rows <= std::min<std::int64_t>(std::max(kCosts.tile.most_rows, lanes_), widths_[axis]);
             ++rows) {
          const bool transposes = rows >= kCosts.load.transposed_rows &&
                                  std::has_single_bit(static_cast<unsigned>(rows)) &&
                                  rows <= lanes_;
          if (rows > kMostRowsOfCrowdedMap && is_crowded(axis)) break;
          if (!transposes &&
              rows > (stage_.has_reduction() ? kCosts.tile.most_rows : kMostRowsOfMap))
            continue;
          std::vector<int> tile = tiles[n];
          tile[axis] = rows;
          if (points(tile, ~std::uint64_t{0}) <= group_.machine().vector_registers)
            tiles.push_back(std::move(tile));
        }
      }
    }
    for (std::vector<int>& tile : matrix_tiles()) tiles.push_back(std::move(tile));
    for (std::vector<int>& tile : tiles) {
      for (int axis = 0; axis < stage_.axis_count(); ++axis) {
        if (const int given = group_.constraints(number_).tile[axis]; given > 0) tile[axis] = given;
      }
    }
    return tiles;
  }

  [[nodiscard]] double points(const std::vector<int>& tile, std::uint64_t axes) const {
    double count = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (has(axes, axis))
        count *= axis == vector_axis_ ? (tile[axis] + lanes_ - 1) / lanes_ : tile[axis];
    }
    return count;
  }

  // The region as the back end walks it, with the axes of a product's rows joined.
  [[nodiscard]] Widths joined_widths(const std::vector<int>& tile) const {
    Widths widths = widths_;
    int tiled = 0;
    while (tiled < stage_.rank() && (tiled == vector_axis_ || tile[tiled] == 1)) ++tiled;
    if (!has(rows_, tiled) || !as_integer(stage_.axes[tiled].extent)) return widths;
    for (int axis = tiled - 1; axis >= 0; --axis) {
      if (axis == vector_axis_ || widths[axis] == 1) continue;
      if (!has(rows_, axis) || widths[tiled] % tile[tiled] == 0 ||
          widths[tiled] > graph::kLongestJoinedRow)
        break;
      widths[tiled] *= std::exchange(widths[axis], 1);
      if (!as_integer(stage_.axes[axis].extent)) break;
    }
    return widths;
  }

  // Full tiles, and each combination of ragged edges.
  [[nodiscard]] double total_cycles(const std::vector<int>& full) const {
    const Widths widths = joined_widths(full);
    std::vector<int> tile = full;
    const std::function<double(int)> from = [&](int axis) -> double {
      if (axis == stage_.axis_count()) return tile_cycles(tile);
      if (has(reduced_, axis)) return from(axis + 1);
      const std::int64_t whole_tiles = widths[axis] / full[axis];
      double cycles = whole_tiles > 0 ? static_cast<double>(whole_tiles) * from(axis + 1) : 0;
      tile[axis] = static_cast<int>(widths[axis] % full[axis]);
      if (tile[axis] > 0) cycles += from(axis + 1) + kCosts.loop.partial_tile;
      tile[axis] = full[axis];
      return cycles;
    };
    double terms = 1;
    for (const std::int64_t width : widths_) terms *= static_cast<double>(width);
    return (from(0) + terms * packing_) *
           (has(ragged_, vector_axis_) ? kCosts.tile.slowdown_of_ragged_lanes : 1);
  }

  struct Load {
    double instructions = 0;
    double loads = 0;
    /// Vectors take more of the caches' bandwidth than broadcasts do.
    double traffic = 0;
  };

  [[nodiscard]] Load load_of(const std::vector<Work>& work, const std::vector<int>& tile,
                             std::uint64_t axes) const {
    Load load;
    for (const Work& item : work) {
      const double count = points(tile, item.axes & axes);
      const bool transposed =
          item.row_axis >= 0 && tile[item.row_axis] % kCosts.load.transposed_rows == 0;
      const bool runs_on = item.is_interleaved && tile.back() == widths_.back();
      const double loads = runs_on      ? kCosts.load.interleaved
                           : transposed ? kCosts.load.transpose + kCosts.load.transpose_per_lane *
                                                                      lanes_ / tile[item.row_axis]
                                        : item.loads;
      // What the innermost loop does not move is hoisted out of it.
      const std::uint64_t innermost = stage_.has_reduction() ? reduced_
                                      : vector_axis_ < 0     ? axes
                                                             : 1ULL << vector_axis_;
      const bool hoisted = &work == &body_ && (item.axes & innermost) == 0;
      load.instructions += count * item.instructions * (hoisted ? kCosts.load.hoisted : 1);
      load.loads += count * loads * (hoisted ? kCosts.load.hoisted : 1);
      load.traffic +=
          hoisted ? 0
                  : count * loads * (has(item.axes, vector_axis_) ? kCosts.load.vector_traffic : 1);
    }
    return load;
  }

  [[nodiscard]] double tile_cycles(const std::vector<int>& tile) const {
    if (matrix_unit_ && is_matrix_tile(*matrix_unit_, tile))
      return matrix_cycles(*matrix_unit_, tile);
    const double count = points(tile, ~std::uint64_t{0});
    const Load body = load_of(body_, tile, ~std::uint64_t{0});
    const double instructions = body.instructions + count * step_;
    double trip =
        std::max({issue_cycles(instructions, body.loads), latency_, streaming_cycles(tile)}) +
        kCosts.load.traffic * body.traffic + kCosts.loop.trip;
    const double most =
        kCosts.tile.most_instructions + kCosts.core.instructions_per_cycle * latency_;
    trip *= 1 + std::max(0.0, instructions - most) / most;
    if (!stage_.has_reduction()) {
      // A long chain of dependent instructions needs another vector beside it, and registers for
      // it.
      const double length =
          std::min(instructions / count, kCosts.tile.long_body) / kCosts.tile.long_body;
      const double room = group_.machine().vector_registers / kCosts.tile.registers_per_vector;
      const double vectors = points(tile, vector_axis_ < 0 ? 0 : 1ULL << vector_axis_);
      trip *= (1 + length * (kCosts.tile.lone_vector_penalty / vectors +
                             kCosts.tile.crowding_penalty * std::max(0.0, vectors - room))) *
              (1 + kCosts.tile.row_penalty * (count / vectors - 1)) * unshared_part(tile, vectors);
      return trip + writing_cycles(tile);
    }

    trip *= 1 + kCosts.tile.spill_penalty * std::max(0.0, registers(tile, instructions / count) -
                                                              group_.machine().vector_registers);
    // Where a wider tile fits, it does as much with fewer rows.
    if (vector_axis_ >= 0 && !has(reduced_, vector_axis_) &&
        widths_[vector_axis_] > std::int64_t{2} * lanes_ &&
        points(tile, ~(1ULL << vector_axis_)) > kCosts.tile.most_rows)
      trip *= kCosts.tile.slowdown_of_many_rows;
    if (panel_width_ > 0 && tile[vector_axis_] > panel_width_ &&
        tile[vector_axis_] % panel_width_ != 0)
      trip *= kSlowdownOfSplitPanels;
    double trips = 1;
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (has(reduced_, axis))
        trips *= static_cast<double>(ir::ceil_div(widths_[axis], tile[axis]));
    }
    const Load epilogue = load_of(epilogue_, tile, ~reduced_);
    const double across_lanes =
        has(reduced_, vector_axis_)
            ? (count + points(tile, ~reduced_) * std::log2(lanes_) * kCosts.core.across_lanes) *
                  std::max(step_, components()) / kCosts.core.instructions_per_cycle
            : 0;
    return trips * trip + issue_cycles(epilogue.instructions, epilogue.loads) + across_lanes +
           kCosts.loop.reduction;
  }

  // The accumulators, the loads that a row of the tile shares with the others, and temporaries.
  [[nodiscard]] double registers(const std::vector<int>& tile, double instructions_each) const {
    const double count = points(tile, ~std::uint64_t{0});
    int innermost = -1;
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (points(tile, 1ULL << axis) > 1 && (innermost < 0 || innermost != vector_axis_))
        innermost = axis;
    }
    double shared = 1;
    for (const Work& item : body_) {
      const double copies = points(tile, item.axes);
      if (item.loads == 0 || copies == count || (item.axes & reduced_) == 0) continue;
      // Along a reduced vector axis, one vector's loads are done with before the next one's.
      if (has(item.axes, innermost)) shared += points(tile, item.axes & ~reduced_);
    }
    // A compensation has sums of its own and a constant, and LLVM spills if none is left over.
    for (const Expr& element : stage_.elements()) {
      if (const Expr compensation = graph::compensation_in(element))
        shared += kCosts.tile.compensation_registers + points(tile, compensation->indices);
    }
    return count * components() + shared + temporaries(instructions_each);
  }

  const Group& group_;
  int number_;
  const Stage& stage_;
  const Widths& widths_;
  int vector_axis_;
  int lanes_;

  std::uint64_t reduced_ = 0;
  /// Free axes along which a mask's loaded bounds change, so that neighbours do not share a loop.
  std::uint64_t ragged_ = 0;
  /// The axes that graph::is_row() holds for.
  std::uint64_t rows_ = 0;
  /// If a matrix unit can take the sum, given a tile that suits it.
  std::optional<graph::Tensorization> matrix_unit_;
  std::unordered_set<Expr> described_;
  /// Reads that are packed into lanes, and how many to a lane: their stride along their rows.
  std::unordered_map<Expr, int> packed_reads_;
  /// What is_packed_for_map() has said of some tensors.
  std::map<std::int64_t, bool> packed_;
  std::vector<Work> body_;
  std::vector<Work> epilogue_;
  std::map<int, double> overlaps_;
  /// For large results: the bytes of one vector of each, and the axes whose steps stay in a page.
  double written_bytes_ = 0;
  std::uint64_t within_pages_ = 0;
  bool is_huge_ = false;
  /// That of the packed constants that are loaded as vectors, or 0.
  int panel_width_ = 0;
  double step_ = 0;
  double latency_ = 0;
  double packing_ = 0;
};

}  // namespace

std::string_view obstacle_to_vectors(const Stage& stage, int axis) {
  if (stage.reduction.sequential && stage.axes[axis].role != Role::free)
    return "its combiner is not known to be associative, or it must be reproducible, so it runs in "
           "order";
  if (stage.reduction.ordered && stage.axes[axis].role == Role::reduce &&
      axis != stage.axis_count() - 1) {
    return "its combiner takes terms in order, so only the last reduced axis can hold vectors";
  }
  const auto moves_evenly = [&](const Expr& coordinate) {
    const auto step = slope(coordinate, axis);
    return step && as_integer(*step).value_or(0) != 0 &&
           std::abs(static_cast<double>((*step)->value)) < kLongestScatterStep;
  };
  if (stage.is_scatter() && std::ranges::none_of(stage.position, moves_evenly)) {
    return "two lanes of the scatter might hit the same position";
  }
  return {};
}

std::vector<TileOption> rank_tiles(const Group& group, int stage, const RegionSize& size,
                                   int vector_axis) {
  return TileModel(group, stage, size, vector_axis).rank();
}

}  // namespace kiln::planner::cpu
