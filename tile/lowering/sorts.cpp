#include "tile/lowering/sorts.h"

#include <algorithm>
#include <utility>

#include "graph/guards.h"
#include "graph/sorts.h"
#include "graph/unit_axes.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"
#include "tile/lowering/fast_math.h"
#include "tile/lowering/plain_loops.h"
#include "tile/sorts.h"

namespace kiln::lowering {
namespace {

// Short rows are taken together until they have this many keys.
constexpr std::int64_t kKeysAtOnce = 1024;
// Rows that lie side by side in memory are taken a cache line at a time, up to this many keys.
constexpr std::int64_t kMostKeysAtOnce = 1 << 20;
// Rows that are a multiple of this many elements apart would compete for a few sets of the cache.
constexpr std::int64_t kAliasingElements = 256;

Expr rounded_up(const Expr& length, std::int64_t unit) { return ceil_div(length, unit) * unit; }

class SortLowering {
 public:
  SortLowering(const planner::ScheduledGraph& scheduled, Storage& storage, ComputeBuilder& computes,
               int number)
      : scheduled_(scheduled),
        storage_(storage),
        computes_(computes),
        number_(number),
        stage_(scheduled.graph.stages[number]),
        nest_(scheduled.nests[number]),
        axis_(stage_.scan_axis()),
        is_on_gpu_(model_of(scheduled).is_simt),
        length_(stage_.axes[axis_].extent),
        count_(stage_.reduction.sorting->count),
        wants_positions_(stage_.reduction.sorting->gives_positions),
        sorts_positions_(wants_positions_ || is_on_gpu_ || count_ != length_) {
    if (scheduled.problem.fast_math) apply_fast_math(stage_);
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (axis != axis_ && !is_unit(stage_.axes[axis])) row_axis_ = axis;
    }
  }

  void lower_whole(const Box& box, const Site& site) {
    std::vector<Expr> shape;
    Expr rows = ir::integer(1);
    for (int axis = 0; axis < stage_.rank(); ++axis) {
      if (axis == axis_) continue;
      shape.push_back(stage_.axes[axis].extent);
      rows = rows * shape.back();
      row_origins_.emplace_back(axis, ir::integer(0));
    }
    allocate(shape, rows, tile::Space::workspace, site);
    share_out(box, length_, &SortLowering::keys, site);
    site.block->emplace_back(sort(rows));
    share_out(box, count_, &SortLowering::results, site);
  }

  void lower_in_chunks(const Box& box, const Site& site) {
    const std::int64_t most = row_axis_ < 0 ? 1 : rows_at_once(box, site);
    // Every worker would get local memory, though only one runs.
    const bool is_serial = scheduled_.nests[scheduled_.root_of(number_)].parallel_depth() == 0;
    allocate({row_axis_ < 0 ? ir::integer(1) : min(ir::integer(most), extent_of(row_axis_))}, {},
             is_serial ? tile::Space::workspace : tile::Space::local, site);
    descend(0, box, most, site);
  }

 private:
  using Builder = tile::Compute (SortLowering::*)(const Box&, int);

  [[nodiscard]] const Expr& extent_of(int axis) const { return stage_.axes[axis].extent; }
  [[nodiscard]] const Expr& key() const { return stage_.reduction.components[0].element; }
  [[nodiscard]] const std::string& name() const { return scheduled_.graph.tensors[number_].name; }

  // The axis along which the keys' operands lie in memory: the sorted one, unless that is wrong for
  // one of them and the rows' axis is right.
  [[nodiscard]] int axis_of_operands() const {
    const auto lies_across = [&](const Expr& read) {
      return scheduled_.stride_along(read, axis_) > 1 &&
             scheduled_.stride_along(read, row_axis_) == 1;
    };
    return row_axis_ >= 0 && std::ranges::any_of(graph::reads_in({&key(), 1}), lies_across)
               ? row_axis_
               : axis_;
  }

  [[nodiscard]] int axis_of_results() const {
    const bool follows_nest = nest_.is_local() || row_axis_ < axis_;
    return follows_nest ? axis_ : row_axis_;
  }

  [[nodiscard]] std::int64_t rows_at_once(const Box& box, const Site& site) const {
    const auto longest = static_cast<std::int64_t>(std::max(ir::rough_range(length_).high, 1.0));
    std::int64_t rows = std::max<std::int64_t>(kKeysAtOnce / longest, 1);
    if (axis_of_operands() != axis_ || axis_of_results() != axis_) {
      const std::int64_t typical = std::max<std::int64_t>(scheduled_.typical(length_), 1);
      rows = std::clamp<std::int64_t>(kMostKeysAtOnce / typical, 1,
                                      ir::round_up(rows, tile::kSortLanes));
    }
    const auto width = site.facts.upper(box[row_axis_].end - box[row_axis_].begin);
    return std::clamp<std::int64_t>(width.value_or(rows), 1, rows);
  }

  [[nodiscard]] Expr row_of(const Expr& length, std::int64_t unit) const {
    if (is_on_gpu_) return length;
    const Expr row = rounded_up(length, unit);
    return as_integer(row).value_or(1) % kAliasingElements == 0 ? row + tile::kSortLanes : row;
  }

  // `rows` is needed only on a GPU.
  void allocate(std::vector<Expr> row_shape, const Expr& rows, tile::Space space,
                const Site& site) {
    const auto add = [&](const char* suffix, DType type, std::vector<Expr> shape, const Expr& row) {
      shape.push_back(row);
      const View view =
          storage_.allocate(name() + suffix, type, space, shape, whole_box(shape), {}, {});
      if (space == tile::Space::local) site.block->emplace_back(tile::Allocate{view.buffer});
      return view;
    };
    if (row_shape.empty()) row_shape = {ir::integer(1)};
    const DType type = sorted_key(key())->type;
    keys_ = add(".keys", type, row_shape, row_of(length_, tile::kSortLanes));
    if (sorts_positions_ && !wants_positions_)
      values_ = add(".values", key()->type, row_shape, row_of(length_, tile::kSortLanes));
    sorted_ =
        add(".sorted", sorts_positions_ ? i64 : type, row_shape, row_of(count_, tile::kSortLanes));
    const std::int64_t scratch_rows = is_on_gpu_          ? tile::kMergeScratchRows
                                      : count_ == length_ ? tile::kWordRows
                                                          : tile::kSelectionRows;
    scratch_ = add(".scratch", i64, {ir::integer(scratch_rows)},
                   is_on_gpu_ ? rows * length_ * tile::exceeds(length_, tile::kSortTile)
                              : row_of(length_, tile::kSortPadding));
  }

  // A float that is sorted as it is keeps the sign of a zero and the payload of a NaN.
  [[nodiscard]] Expr sorted_key(const Expr& value) const {
    return is_float(value->type) && !sorts_positions_ ? value : graph::ordinal(value);
  }

  // A GPU's back end cuts a whole computation into blocks by itself.
  void share_out(Box box, const Expr& length, Builder build, const Site& site) {
    box[axis_].end = length;
    if (is_on_gpu_) {
      site.block->emplace_back((this->*build)(box, site.depth));
      return;
    }
    const Expr share = rounded_up(ceil_div(length, nest_.parts), tile::kSortPadding);
    const Expr first = ir::index(site.depth) * share;
    box[axis_] = {first, min(first + share, length)};
    tile::Loop parts{"part", site.depth, ir::integer(nest_.parts), true};
    parts.body.emplace_back((this->*build)(box, site.depth + 1));
    site.block->emplace_back(std::move(parts));
  }

  // A loop for each free axis from `level` on in the nest's order.
  void descend(std::size_t level, Box box, std::int64_t most_rows, const Site& site) {
    if (level == nest_.order.size()) {
      if (row_axis_ >= 0) row_origins_ = {{row_axis_, box[row_axis_].begin}};
      Expr rows = ir::integer(1);
      for (int axis = 0; axis < stage_.rank(); ++axis) {
        if (axis != axis_) rows = rows * max(box[axis].end - box[axis].begin, ir::integer(0));
      }
      site.block->emplace_back(keys(box, site.depth));
      site.block->emplace_back(sort(simplify(rows, site.facts)));
      box[axis_].end = count_;
      site.block->emplace_back(results(box, site.depth));
      return;
    }
    const int axis = nest_.order[level];
    const auto [begin, end] = box[axis];
    const std::int64_t step = axis == row_axis_ ? most_rows : 1;
    if (axis == axis_ || site.facts.proves(less_equal(end - begin, ir::integer(step))))
      return descend(level + 1, std::move(box), most_rows, site);
    tile::Loop loop{stage_.axes[axis].name + ".rows", site.depth,
                    simplify(ceil_div(end - begin, step), site.facts)};
    Site inside{&loop.body, site.depth + 1, site.facts};
    inside.facts.assume(site.depth, {ir::integer(0), loop.count});
    const Expr first = begin + ir::index(site.depth) * step;
    box[axis] = {first, step == 1 ? first + 1 : simplify(min(first + step, end), inside.facts)};
    descend(level + 1, std::move(box), most_rows, inside);
    site.block->emplace_back(std::move(loop));
  }

  // In the sort's own buffers, for a computation whose axes start at index `depth`.
  [[nodiscard]] std::vector<Expr> position(int depth) const {
    std::vector<Expr> coordinates;
    for (const auto& [axis, origin] : row_origins_)
      coordinates.push_back(ir::index(depth + axis) - origin);
    if (coordinates.empty()) coordinates = {ir::integer(0)};
    coordinates.push_back(ir::index(depth + axis_));
    return coordinates;
  }

  // A CPU stores along `stored`, and transposes what lies along `loaded` in registers. A GPU's
  // threads follow the caller's memory.
  [[nodiscard]] tile::Compute loops(const Box& box, int depth, int stored, int loaded) const {
    tile::Compute compute = plain_loops(scheduled_, number_, box, depth);
    compute.axes[compute.vector_axis].tile = 1;
    compute.vector_axis = is_on_gpu_ && stored == axis_ ? loaded : stored;
    compute.axes[compute.vector_axis].tile = compute.lanes;
    if (!is_on_gpu_) compute.axes[loaded].tile = compute.lanes;
    std::ranges::stable_partition(compute.order,
                                  [&](int axis) { return axis != compute.vector_axis; });
    return compute;
  }

  tile::Compute keys(const Box& box, int depth) {
    tile::Compute compute = loops(box, depth, axis_, axis_of_operands());
    const Expr value = computes_.translate(number_, key(), depth);
    compute.stores.push_back(keys_.store(position(depth), sorted_key(value)));
    if (values_.buffer >= 0) compute.stores.push_back(values_.store(position(depth), value));
    for (tile::Store& store : compute.stores) store.padded = !is_on_gpu_;
    return compute;
  }

  [[nodiscard]] tile::Sort sort(const Expr& rows) const {
    return {.name = name(),
            .keys = keys_.buffer,
            .results = sorted_.buffer,
            .scratch = scratch_.buffer,
            .gives_positions = sorts_positions_,
            .rows = rows,
            .length = length_,
            .count = count_,
            .parts = nest_.parts};
  }

  // What the stage's accumulator stands for.
  [[nodiscard]] Expr outcome(int depth) const {
    const DType type = key()->type;
    std::vector<Expr> at = position(depth);
    if (!sorts_positions_) {
      const Expr sorted = sorted_.load(sorted_key(key())->type, at);
      if (sorted->type == type) return sorted;
      // The ordinal of an unsigned integer has its highest bit flipped.
      const Expr flip = ir::integer(lowest_integer(sorted->type), sorted->type);
      return cast(type, ir::build(Op::bit_xor, sorted->type, {sorted, flip}));
    }
    at.back() = sorted_.load(i64, at);
    // Idle lanes hold anything.
    return wants_positions_ ? at.back()
                            : values_.load(type, at, graph::is_inside(at.back(), length_));
  }

  tile::Compute results(const Box& box, int depth) {
    tile::Compute compute = loops(box, depth, axis_of_results(), axis_);
    auto fill_in = ir::replacing(Op::accumulator, [&](const Expr&) { return outcome(depth); });
    for (const auto& [tensor, value] : stage_.results) {
      compute.stores.push_back(storage_.view(tensor).store(
          indices_from(depth, stage_.rank()), fill_in(computes_.translate(number_, value, depth))));
    }
    return compute;
  }

  const planner::ScheduledGraph& scheduled_;
  Storage& storage_;
  ComputeBuilder& computes_;
  int number_;
  graph::Stage stage_;
  const planner::LoopNest& nest_;
  /// The sorted axis, and the last of the others that is longer than 1, or -1.
  int axis_;
  int row_axis_ = -1;
  bool is_on_gpu_;
  Expr length_;
  Expr count_;
  bool wants_positions_;
  /// If the stage wants keys all the same, they are gathered from `values_`.
  bool sorts_positions_;
  /// The axes that count the rows of the buffers below, each with its value in their first row.
  std::vector<std::pair<int, Expr>> row_origins_;
  View keys_;
  View values_;
  View sorted_;
  View scratch_;
};

}  // namespace

bool is_sorted_whole(const planner::ScheduledGraph& scheduled, int stage) {
  return scheduled.graph.stages[stage].is_sort() &&
         (model_of(scheduled).is_simt || scheduled.nests[stage].split_axis >= 0);
}

void lower_sort(const planner::ScheduledGraph& scheduled, Storage& storage,
                ComputeBuilder& computes, int stage, const Box& box, const Site& site) {
  SortLowering lowering(scheduled, storage, computes, stage);
  is_sorted_whole(scheduled, stage) ? lowering.lower_whole(box, site)
                                    : lowering.lower_in_chunks(box, site);
}

}  // namespace kiln::lowering
