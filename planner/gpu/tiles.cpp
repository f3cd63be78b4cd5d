#include "planner/gpu/tiles.h"

#include <algorithm>
#include <numeric>

#include "graph/combiners.h"
#include "ir/algebra/build.h"
#include "planner/costs.h"
#include "planner/gpu/blocks.h"
#include "planner/gpu/products.h"
#include "planner/gpu/warpgroups.h"
#include "targets/gpu_costs.h"

namespace kiln::planner::gpu {
namespace {

constexpr const targets::GpuCosts& kCosts = targets::kGpuCosts;

// Rows are counted up to this, which is more than any tile has.
constexpr std::int64_t kManyRows = 1024;
// The first compute capability that copies to shared memory asynchronously.
constexpr int kAsynchronousCopies = 80;
constexpr int kVectorBytes = 16;
constexpr int kLineVectors = 128 / kVectorBytes;

// A stage's reads, and its write to memory as if it were one.
std::vector<Expr> accesses_of(const Group& group, int number) {
  const Stage& stage = group.stage(number);
  std::vector<Expr> accesses = reads_in(stage.expressions());
  if (!group.nest(number).is_local())
    accesses.push_back(group.graph().read(stage.results[0].tensor, stage.position));
  return accesses;
}

bool runs_along(const Group& group, const Expr& access, int axis) {
  return uses(access, axis) && group.stride_along(access, axis) <= 1;
}

// 0 if nothing is known of the extent, and its vectors are tested as the kernel runs.
std::int64_t known_divisor(const Expr& extent) {
  if (ir::rough_range(extent).high >= static_cast<double>(ir::kMaxExtent)) return 0;
  const ir::Affine sum(extent);
  std::int64_t divisor = sum.constant;
  for (const ir::Affine::Term& term : sum.terms) divisor = std::gcd(divisor, term.factor);
  return divisor;
}

// The axis along which most of its traffic is contiguous.
int streaming_axis(const Group& group, int number, const Widths& widths) {
  const Stage& stage = group.stage(number);
  const std::vector<Expr> accesses = accesses_of(group, number);
  int best = -1;
  double most = -1;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    if (as_integer(stage.axes[axis].extent) == 1) continue;
    double traffic = 0;
    for (const Expr& access : accesses) {
      double elements = runs_along(group, access, axis) && widths[axis] > 1 ? 1 : 0;
      for (int other = 0; other < stage.axis_count(); ++other)
        elements *= uses(access, other) ? static_cast<double>(widths[other]) : 1;
      traffic +=
          elements * std::min(static_cast<double>(widths[axis]), kCosts.memory.coalesced_elements);
    }
    if (traffic >= most) std::tie(best, most) = std::pair(axis, traffic);
  }
  return best;
}

class Tiler {
 public:
  Tiler(const Group& group, int number, const Widths& widths, const GroupStyle& style,
        DecisionLog& log)
      : group_(group),
        log_(log),
        number_(number),
        stage_(group.stage(number)),
        constraints_(group.constraints(number)),
        nest_(group.nest(number)),
        widths_(widths),
        style_(style),
        product_(as_product(group, number)),
        accesses_(accesses_of(group, number)) {}

  LoopNest run() {
    nest_.tile = constraints_.tile;
    if (!product_) {
      tile_stream();
    } else if (wants_warpgroups()) {
      const Widths tile = tile_for_warpgroups(group_, number_, widths_, style_.is_chained, log_);
      for (int axis = 0; axis < stage_.axis_count(); ++axis) suggest(axis, tile[axis]);
    } else if (wants_tensor_cores()) {
      tile_for_warps();
    } else {
      tile_for_threads();
    }
    for (int& tile : nest_.tile) tile = std::max(tile, 1);
    nest_.lanes = nest_.vector_axis < 0 ? 1 : std::gcd(lanes(), nest_.tile[nest_.vector_axis]);
    choose_order();
    choose_unroll();
    return std::move(nest_);
  }

 private:
  void suggest(int axis, std::int64_t tile) {
    if (nest_.tile[axis] == 0) nest_.tile[axis] = static_cast<int>(tile);
  }
  [[nodiscard]] std::int64_t room(int axis) const { return power_of_two_above(widths_[axis]); }

  // Rows that start between vectors, and operands that lie across them, are read by single
  // elements.
  [[nodiscard]] int lanes() const {
    const int axis = nest_.vector_axis;
    int count = kVectorBytes / style_.element_bytes;
    if (product_) count = std::min(count, kCosts.tile.product_lanes);
    for (const Expr& access : accesses_) {
      const graph::Tensor& tensor = group_.graph().tensors[access->value];
      if (product_ && uses(access, axis) && uses(access, product_->inner) &&
          !runs_along(group_, access, axis))
        return 1;
      if (product_ || !runs_along(group_, access, axis) || tensor.shape.size() < 2 ||
          group_.is_local(access->value) || tensor.shape.back() != extent(axis))
        continue;
      count = static_cast<int>(std::gcd<std::int64_t>(count, known_divisor(extent(axis))));
    }
    return count;
  }
  [[nodiscard]] const Expr& extent(int axis) const { return stage_.axes[axis].extent; }

  void tile_stream() {
    const int axis = nest_.vector_axis;
    if (axis < 0) return;
    // Threads come in powers of two, so a small odd factor goes to each one's registers.
    const std::int64_t count = std::min<std::int64_t>(lanes(), room(axis));
    const std::int64_t vectors = ir::ceil_div(widths_[axis], count);
    const std::int64_t odd = vectors / (vectors & -vectors);
    const bool is_long = vectors >= kCosts.tile.long_row_vectors;
    const std::int64_t repeats = !is_long || nest_.is_copy ? 1
                                 : odd == 3 || odd == 5    ? odd
                                                           : kCosts.tile.vectors;
    // Vectors of one row differ by a constant that a copy takes for free, unlike those of two rows.
    if (nest_.is_copy && odd == 1 && count * style_.element_bytes == kVectorBytes)
      suggest(axis, count * std::clamp<std::int64_t>(vectors / kLineVectors, 1, kShortAxis));
    if (nest_.place == Place::memory && constraints_.tile[axis] == 0 && is_long) {
      suggest(axis, count * log_.choose(number_, "vectors", {repeats, 1, 2 * repeats}));
    }
    suggest(axis, count * repeats);
    if (style_.is_decoding) return tile_for_decoding();
    if (stage_.axes[axis].role != Role::reduce || nest_.place != Place::memory) return;
    // A thread that takes several rows loads what they share once.
    std::int64_t results = 1;
    for (int row = 0; row < stage_.rank() && results < kShortAxis - 1; ++row) {
      const auto shared = [&](const Expr& read) { return uses(read, axis) && !uses(read, row); };
      if (std::ranges::none_of(accesses_, shared)) continue;
      suggest(row, std::min(widths_[row], kShortAxis));
      results *= nest_.tile[row];
    }
  }

  // Keys and values are loaded once for all the queries that share them, and several at a time.
  void tile_for_decoding() {
    const int axis = nest_.vector_axis;
    for (const Expr& read : reads_in(stage_.elements())) {
      if (group_.is_local(read->value) || !uses(read, axis) || !follows_keys(read)) continue;
      std::int64_t rows = kCosts.online.most_streamed_rows;
      for (int other = stage_.rank() - 1; other >= 0; --other) {
        if (other == axis) continue;
        if (is_keys(other)) suggest(other, kCosts.tile.scalar_steps);
        if (uses(read, other)) continue;
        suggest(other, std::min(widths_[other], rows));
        rows = std::max<std::int64_t>(rows / nest_.tile[other], 1);
      }
    }
  }

  [[nodiscard]] bool is_keys(int axis) const {
    return group_.axes(number_)[axis].exactly == group_.stage(group_.root()).rank();
  }

  [[nodiscard]] bool follows_keys(const Expr& read) const {
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      if (is_keys(axis) && uses(read, axis)) return true;
    }
    return false;
  }

  [[nodiscard]] bool wants_warpgroups() const {
    const int terms = constraints_.tile[product_->inner];
    return style_.by_warpgroups && product_->wgmma != nullptr &&
           nest_.vector_axis == product_->column &&
           (terms == 0 || terms == product_->wgmma->tile.terms);
  }

  [[nodiscard]] bool wants_tensor_cores() const {
    if (product_->mma == nullptr || nest_.vector_axis != product_->column) return false;
    const MatrixInstruction::Tile& limits = product_->mma->tile;
    const int terms = constraints_.tile[product_->inner];
    return constraints_.tile[product_->rows[0]] % limits.min_rows == 0 &&
           constraints_.tile[product_->column] % limits.min_columns == 0 &&
           (terms == 0 || terms == limits.terms);
  }

  [[nodiscard]] std::int64_t all_rows() const {
    std::int64_t rows = 1;
    for (const int axis : product_->rows)
      rows = std::min<std::int64_t>(rows * room(axis), kManyRows);
    return rows;
  }

  // One side of a product's tile, of which the tuner may try half and twice as much.
  std::int64_t choose_side(std::string_view what, int axis, std::int64_t size, std::int64_t least,
                           std::int64_t most) {
    size = std::clamp(size, least, std::max(least, most));
    if (constraints_.tile[axis] != 0 || style_.is_chained) return size;
    return log_.choose(number_, what,
                       {size, std::max(size / 2, least), std::max(size, std::min(size * 2, most))});
  }

  void tile_for_warps() {
    const int column = product_->column;
    const int row = product_->rows[0];
    const MatrixInstruction::Tile& limits = product_->mma->tile;
    const bool is_large = room(column) >= kCosts.product.large_side &&
                          all_rows() >= kCosts.product.large_side && !product_->is_heavy;
    // The few rows of a decoding would keep one warp busy, so there warps share out the columns.
    const std::int64_t across = style_.is_decoding ? style_.chained_warps : 1;
    const std::int64_t columns =
        style_.is_chained
            ? std::clamp<std::int64_t>(room(column) / across, limits.min_columns,
                                       kCosts.product.large_side)
            : choose_side("columns", column,
                          is_large ? kCosts.tile.large_warp_side : kCosts.tile.small_warp_side,
                          limits.min_columns,
                          std::min<std::int64_t>(room(column), kCosts.tile.large_warp_side));
    std::int64_t rows = choose_side(
        "rows", row,
        all_rows() / (style_.is_chained ? style_.chained_warps : kCosts.tile.warps_down),
        limits.min_rows,
        std::min<std::int64_t>(all_rows(), style_.is_chained ? kCosts.tile.small_warp_side
                                                             : kCosts.tile.large_warp_side));
    suggest(column, columns);
    suggest(product_->inner, limits.terms);
    suggest(row, std::clamp<std::int64_t>(room(row), limits.min_rows, rows));
    rows /= nest_.tile[row];
    for (const int axis : std::span(product_->rows).subspan(1)) {
      suggest(axis, std::clamp<std::int64_t>(rows, 1, room(axis)));
      rows /= nest_.tile[axis];
    }
  }

  std::int64_t choose_thread_side(std::string_view what, int axis, bool is_large) {
    return choose_side(what, axis,
                       is_large ? kCosts.tile.large_thread_side : kCosts.tile.small_thread_side,
                       kCosts.tile.least_thread_side, kCosts.tile.large_thread_side);
  }

  // Outer axes first, so that neighbouring threads have neighbouring rows, in different banks.
  void tile_for_threads() {
    const int column = product_->column;
    const std::int64_t columns =
        style_.is_chained
            ? std::clamp<std::int64_t>(room(column) / kCosts.tile.chained_threads_across, 1,
                                       kCosts.tile.most_chained_columns)
            : choose_thread_side("columns", column, room(column) >= kCosts.product.large_side);
    const bool is_tall =
        all_rows() >= kCosts.product.small_side && !style_.is_chained && !product_->is_heavy;
    std::int64_t rows = choose_thread_side("rows", product_->rows.back(), is_tall);
    suggest(column, columns);
    for (auto axis = product_->rows.rbegin(); axis != product_->rows.rend(); ++axis) {
      suggest(*axis, std::clamp<std::int64_t>(rows, 1, room(*axis)));
      rows /= nest_.tile[*axis];
    }
  }

  [[nodiscard]] bool may_reorder_terms() const {
    for (int n = 0; n < std::ssize(stage_.reduction.components); ++n) {
      if (!graph::merges_by(stage_.reduction.components[n].merge->op, stage_.reduction, n))
        return false;
    }
    return true;
  }

  void choose_order() {
    nest_.order.resize(stage_.axes.size());
    std::iota(nest_.order.begin(), nest_.order.end(), 0);
    const int innermost = product_ ? product_->inner : nest_.vector_axis;
    if (innermost >= stage_.rank() && may_reorder_terms())
      std::rotate(nest_.order.begin() + innermost, nest_.order.begin() + innermost + 1,
                  nest_.order.end());
    auto given = constraints_.order.begin();
    int last_reduced = -1;
    for (int& axis : nest_.order) {
      if (std::ranges::count(constraints_.order, axis) > 0) axis = *given++;
      if (axis < stage_.rank()) continue;
      if (axis < last_reduced && !may_reorder_terms())
        group_.refuse(number_, "the result depends on the order of its reduced axes");
      last_reduced = axis;
    }
  }

  void choose_unroll() {
    nest_.unroll = constraints_.unroll;
    const auto reduced =
        std::ranges::find_if(nest_.order.rbegin(), nest_.order.rend(),
                             [&](int axis) { return stage_.axes[axis].role != Role::free; });
    if (reduced != nest_.order.rend() && nest_.unroll[*reduced] == 0) {
      const bool is_deep =
          product_ && !style_.is_chained && group_.machine().gpu->capability >= kAsynchronousCopies;
      const std::int64_t usual = is_deep ? kCosts.tile.pipelined_steps
                                 : product_ || *reduced == nest_.vector_axis
                                     ? kCosts.tile.vector_steps
                                     : kCosts.tile.scalar_steps;
      const Widths options =
          is_deep && wants_warpgroups() ? Widths{4, 3, 6, 2} : Widths{usual, 2, 4, 3, 1};
      nest_.unroll[*reduced] =
          static_cast<int>(nest_.place != Place::memory
                               ? usual
                               : log_.choose(number_, product_ ? "stages" : "unroll", options));
    }
    for (int& steps : nest_.unroll) steps = std::max(steps, 1);
  }

  const Group& group_;
  DecisionLog& log_;
  int number_;
  const Stage& stage_;
  const StageConstraints& constraints_;
  LoopNest nest_;
  const Widths& widths_;
  GroupStyle style_;
  std::optional<Product> product_;
  std::vector<Expr> accesses_;
};

}  // namespace

int narrowest_element(const Group& group, std::span<const int> stages) {
  std::size_t bytes = size_of(f64);
  for (const int stage : stages) {
    const Stage& info = group.stage(stage);
    for (const Result& result : info.results)
      bytes = std::min(bytes, size_of(group.graph().tensors[result.tensor].type));
    for (const Expr& read : reads_in(info.expressions()))
      bytes = std::min(bytes, size_of(read->type));
  }
  return static_cast<int>(bytes);
}

int choose_vector_axis(const Group& group, int stage, const Widths& widths) {
  if (const std::optional<int> given = group.constraints(stage).vector_axis) return *given;
  const std::optional<Product> product = as_product(group, stage);
  return product ? product->column : streaming_axis(group, stage, widths);
}

LoopNest tile_stage(const Group& group, int stage, const Widths& widths, const GroupStyle& style,
                    DecisionLog& log) {
  return Tiler(group, stage, widths, style, log).run();
}

}  // namespace kiln::planner::gpu
