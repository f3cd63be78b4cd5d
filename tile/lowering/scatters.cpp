// A sum takes at most kRunLength terms in their own type, and so does an element of a float
// scatter_add. One that may take more is summed in Totals: a total for each element of the tensor
// if there are about as many updates, and else one for each update. The sizes of a call choose the
// route. On the CPU the positions are counted first, where that is cheap beside what it may save.
#include "tile/lowering/scatters.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/in_place.h"
#include "ir/algebra/simplify.h"
#include "planner/costs.h"
#include "planner/gpu/scatters.h"
#include "planner/group_cost.h"
#include "support/types.h"
#include "tile/lowering/plain_loops.h"
#include "tile/lowering/totals.h"

namespace kiln::lowering {
namespace {

// Rows are counted by a hash of their positions, in buckets that fit the first-level cache, or the
// second if so few would fill up by chance.
constexpr std::int64_t kFewBuckets = 1 << 11;
constexpr std::int64_t kManyBuckets = 1 << 16;
// Counting costs little beside updating rows of this length, or totals that miss the caches.
constexpr std::int64_t kLongRow = 8;
constexpr std::int64_t kMostInCache = 1 << 17;
// An f32 holds the numbers of this many rows exactly.
constexpr std::int64_t kMostNumbered = 1 << 24;

Expr unless(const Expr& gate) { return ir::integer(1) - gate; }

Expr both_gates(const Expr& a, const Expr& b) {
  if (const auto known = as_integer(a)) return *known != 0 ? b : a;
  if (const auto known = as_integer(b)) return *known != 0 ? a : b;
  return min(a, b);
}

class ScatterLowering {
 public:
  ScatterLowering(const planner::ScheduledGraph& scheduled, Storage& storage, int number,
                  const Expr& may_write, const ScatterLoops& loops, tile::Block& block)
      : scheduled_(scheduled),
        storage_(storage),
        leaves_(scheduled, storage),
        number_(number),
        stage_(scheduled.graph.stages[number]),
        nest_(scheduled.nests[number]),
        tensor_(scheduled.graph.tensors[number]),
        table_(storage.view(number)),
        may_write_(may_write),
        loops_(loops),
        block_(block) {
    for (int axis = 0; axis < stage_.axis_count(); ++axis) {
      extents_.push_back(stage_.axes[axis].extent);
      const auto moves = [&](const Expr& part) { return uses(part, axis); };
      const bool is_apart = planner::is_parallelisable(stage_, axis);
      if (!is_apart) colliding_.push_back(axis);
      (is_apart && std::ranges::count_if(graph::targets_of(stage_), moves) == 1 ? row_ : keys_)
          .push_back(axis);
    }
  }

  void run() {
    const Expr updates = capped_product(extents_);
    const bool sums = stage_.combines == Op::add && is_float(tensor_.type);
    const Expr is_long =
        sums ? both_gates(exceeds(points(colliding_), ir::integer(graph::kRunLength)),
                          exceeds(updates, ir::integer(0)))
             : ir::integer(0);
    const Expr always = ir::integer(1);
    if (nest_.split_axis >= 0)
      return as_integer(is_long) == 0 ? update_copies() : sum_by_element(always, always);
    if (as_integer(is_long) == 0) return update_directly(always, always);

    const bool has_positions =
        std::ranges::none_of(graph::reads_in(graph::targets_of(stage_)), [&](auto& read) {
          return scheduled_.root_of(scheduled_.graph.tensors[read->value].home) == number_;
        });
    const Expr is_sparse = has_positions
                               ? both_gates(exceeds(capped_product(tensor_.shape), updates * 2),
                                            exceeds(ir::integer(kMostNumbered), points(keys_)))
                               : ir::integer(0);
    const Expr is_large = exceeds(capped_product(tensor_.shape), ir::integer(kMostInCache));
    const Expr is_counted = !has_positions || is_for_gpu() ? ir::integer(0)
                            : scheduled_.typical(points(row_)) >= kLongRow
                                ? is_long
                                : both_gates(is_long, max(is_sparse, is_large));
    if (as_integer(is_counted) == 0) {
      update_directly(unless(is_long), always);
      sum_by_element(both_gates(is_long, unless(is_sparse)), always);
      sum_by_update(both_gates(is_long, is_sparse), always);
    } else {
      const Expr is_crowded = max(count_hits(is_counted), is_long - is_counted);
      update_directly(always, unless(is_crowded));
      sum_by_element(both_gates(is_long, unless(is_sparse)), is_crowded);
      sum_by_update(both_gates(is_long, is_sparse), is_crowded);
    }
  }

 private:
  // One update, at the axes of a computation.
  struct Update {
    std::vector<Expr> position;
    Expr condition;
    /// Where it stands in its row, and that row's number among all that are updated.
    std::vector<Expr> column;
    Expr row;
    /// The position of the row's first element.
    std::vector<Expr> row_start;
  };

  [[nodiscard]] bool is_for_gpu() const { return scheduled_.problem.machine.gpu.has_value(); }

  [[nodiscard]] Expr points(std::span<const int> axes) const {
    std::vector<Expr> extents;
    for (const int axis : axes) extents.push_back(extents_[axis]);
    return capped_product(extents);
  }

  Update update_at(int depth) {
    Update update{
        .condition = both(may_write_, leaves_.translate(number_, stage_.condition, depth)),
        .row = ir::integer(0)};
    std::vector<Expr> firsts(depth + extents_.size());
    for (const int axis : row_) {
      update.column.push_back(ir::index(depth + axis));
      firsts[depth + axis] = ir::integer(0);
    }
    for (const int axis : keys_) update.row = update.row * extents_[axis] + ir::index(depth + axis);
    for (const Expr& coordinate : stage_.position) {
      update.position.push_back(leaves_.translate(number_, coordinate, depth));
      update.row_start.push_back(ir::substituting(firsts)(update.position.back()));
    }
    return update;
  }

  // What an update adds, if its condition holds.
  Expr term_at(int depth) {
    const Expr& value = stage_.results[0].value;
    const Expr term = ir::replacing(Op::read, [&](const Expr& read) {
      return read->value == number_ ? graph::identity_of(Op::add, read->type) : Expr();
    })(value->op == Op::where && value[0] == stage_.condition ? value[1] : value);
    return leaves_.translate(number_, term, depth);
  }

  // Each route has two gates. The sizes give the first, which may therefore size a buffer or a
  // parallel loop. The second may be loaded.
  void run_schedule(const Expr& by_sizes, const Expr& by_data,
                    const std::function<void(tile::Compute&)>& change) {
    Box box = whole_box(extents_);
    const int axis = colliding_.empty() ? -1 : colliding_[0];
    if (axis >= 0) box[axis].end = gated(by_sizes, box[axis].end);
    loops_(box, [&](tile::Compute& compute) {
      change(compute);
      if (as_integer(by_data)) return;
      auto& [begin, end] = compute.axes[axis].range;
      end = min(end, begin + by_data * ir::kMaxExtent);
    });
  }

  // A pass over all updates, or over the first of each row.
  void for_each_update(std::string_view what, const Expr& gate, bool whole_rows,
                       std::vector<tile::Store> stores) {
    Box box = whole_box(extents_);
    box[colliding_[0]].end = gated(gate, box[colliding_[0]].end);
    for (const int axis : whole_rows ? std::span<const int>() : row_)
      box[axis].end = ir::integer(1);
    tile::Compute compute =
        plain_loops(tensor_.name + std::string(what), box, stage_.axis_count(), 1, 0);
    compute.order = keys_;
    compute.order.insert(whole_rows ? compute.order.end() : compute.order.begin(), row_.begin(),
                         row_.end());
    const bool has_vectors = is_for_gpu() || (whole_rows && !row_.empty());
    compute.vector_axis = has_vectors ? compute.order.back() : -1;
    if (has_vectors && !is_for_gpu())
      compute.lanes = compute.axes[compute.vector_axis].tile = lanes();
    compute.stores = std::move(stores);
    block_.emplace_back(std::move(compute));
  }

  [[nodiscard]] int lanes() const {
    return planner::native_lanes(stage_, scheduled_.problem.machine);
  }

  static tile::Store store_if(const Expr& condition, const View& view,
                              std::span<const Expr> coordinates, const Expr& value) {
    tile::Store store = view.store(coordinates, value);
    store.predicate = condition;
    return store;
  }

  View allocate(std::string_view what, DType type, const std::vector<Expr>& shape) {
    return storage_.allocate(tensor_.name + std::string(what), type, tile::Space::workspace, shape,
                             whole_box(shape), {}, {});
  }

  // Gives a gate that is 1 if some row may be hit more than kRunLength times. It is kept in front
  // of the buckets.
  Expr count_hits(const Expr& is_counted) {
    const Expr needs_many =
        exceeds(points(keys_), ir::integer(kFewBuckets * graph::kRunLength / 4));
    const Expr buckets = needs_many * (kManyBuckets - kFewBuckets) + kFewBuckets;
    const std::vector<Expr> shape = {gated(is_counted, buckets + 1)};
    const View counts = allocate(".hits", i32, shape);
    const std::vector<Expr> flag = {ir::integer(0)};
    const Expr zero = ir::integer(0, i32);
    tile::Compute clear = plain_loops(tensor_.name + ".hits", whole_box(shape), 1, lanes(), 0);
    clear.stores = {counts.store(graph::identity(1), zero)};
    block_.emplace_back(std::move(clear));

    const Update update = update_at(0);
    Expr row = ir::integer(0);
    for (std::size_t n = 0; n < update.row_start.size(); ++n) {
      if (!as_integer(update.row_start[n])) row = row * tensor_.shape[n] + update.row_start[n];
    }
    const Expr hash = ir::build(Op::shift_right, i64, {row * 0x9e3779b1, ir::integer(16)});
    const std::vector<Expr> bucket = {ir::build(Op::bit_and, i64, {hash, buckets - 1}) + 1};
    const Expr hits = counts.load(i32, bucket);
    const Expr one = ir::integer(1, i32);
    for_each_update(
        ".hits", is_counted, false,
        {counts.store(bucket, hits + one),
         store_if(less_equal(ir::integer(graph::kRunLength, i32), hits), counts, flag, one)});
    const Expr has_counts = ir::simplify(less(ir::integer(0), is_counted));
    return cast(i64, both(has_counts, less(zero, counts.load(i32, flag, has_counts))));
  }

  void update_directly(const Expr& by_sizes, const Expr& by_data) {
    if (as_integer(by_sizes) == 0) return;
    run_schedule(by_sizes, by_data, [&](tile::Compute& compute) {
      compute.stores[0].predicate = both(may_write_, compute.stores[0].predicate);
    });
  }

  // Each part of a split updates a copy of the tensor, which starts as its combiner's identity.
  void update_copies() {
    View copies =
        storage_.allocate_copies(tensor_.name + ".parts", tensor_.type, tensor_.shape, nest_.parts);
    const Expr always = ir::integer(1);
    clear_copies(always, [&](std::span<const Expr> point) {
      return std::vector{copies.store(point, graph::identity_of(*stage_.combines, tensor_.type))};
    });
    // The loop over the parts is the outermost.
    copies.copy = ir::index(0);
    storage_.set_view(number_, copies);
    update_directly(always, always);
    storage_.set_view(number_, table_);
    copies.copy = {};
    merge_copies(always, [&](std::span<const Expr> point) {
      return cast(arithmetic_type(tensor_.type), copies.load(tensor_.type, point));
    });
  }

  Totals allocate_totals(const std::function<View(std::string)>& allocate_one) const {
    Totals totals{{allocate_one(".totals")}};
    if (tensor_.type == f64) totals.views.push_back(allocate_one(".errors"));
    return totals;
  }

  void sum_by_element(const Expr& by_sizes, const Expr& by_data) {
    if (as_integer(by_sizes) == 0) return;
    std::vector<Expr> shape = tensor_.shape;
    // A thread block's private copy needs a constant shape.
    const auto elements = as_integer(capped_product(shape));
    const bool is_copied = is_for_gpu() && elements &&
                           planner::gpu::fits_private_copy(f64, static_cast<double>(*elements));
    if (!shape.empty() && !is_copied) shape[0] = gated(by_sizes, shape[0]);
    const Totals totals = allocate_totals([&](const std::string& what) {
      return storage_.allocate_copies(tensor_.name + what, f64, shape, nest_.parts);
    });
    const Expr gate = both_gates(by_sizes, by_data);
    clear_copies(gate, [&](std::span<const Expr> point) {
      return totals.set(point, graph::identity_of(Op::add, f64));
    });
    run_schedule(by_sizes, by_data, [&](tile::Compute& compute) {
      Update update = update_at(compute.first_index);
      update.position.insert(update.position.begin(),
                             nest_.split_axis >= 0 ? ir::index(0) : ir::integer(0));
      compute.stores =
          totals.add(update.position, term_at(compute.first_index),
                     leaves_.translate(number_, stage_.condition, compute.first_index));
    });
    merge_copies(gate, [&](std::span<const Expr> point) { return totals.get(point); });
  }

  // A point is a copy's number, and then an element's coordinates.
  void clear_copies(const Expr& gate,
                    const std::function<std::vector<tile::Store>(std::span<const Expr>)>& stores) {
    Box box = whole_box(tensor_.shape);
    box.insert(box.begin(), {ir::integer(0), gated(gate, ir::integer(nest_.parts))});
    const int rank = static_cast<int>(box.size());
    tile::Compute compute = plain_loops(tensor_.name + ".parts", box, rank, lanes(), 0);
    compute.stores = stores(graph::identity(rank));
    block_.emplace_back(std::move(compute));
  }

  void merge_copies(const Expr& gate, const std::function<Expr(std::span<const Expr>)>& load) {
    const int rank = static_cast<int>(tensor_.shape.size());
    Box box = whole_box(tensor_.shape);
    box.push_back({ir::integer(0), ir::integer(nest_.parts)});
    box[0].end = gated(gate, box[0].end);
    tile::Compute compute = plain_loops(tensor_.name, box, rank, lanes(), 0);

    std::vector<Expr> point = graph::identity(rank + 1);
    std::ranges::rotate(point, point.end() - 1);
    const Expr part = load(point);
    compute.reduction.components.push_back(graph::joining(*stage_.combines, part));
    const Expr old = cast(part->type, table_.load(tensor_.type, graph::identity(rank)));
    const Expr merged =
        ir::build(*stage_.combines, part->type, {old, graph::accumulator(0, part->type)});
    compute.stores = {
        store_if(may_write_, table_, graph::identity(rank), cast(tensor_.type, merged))};
    block_.emplace_back(std::move(compute));
  }

  // The rows of updates that meet share the totals of one of them, their owner. To elect it, each
  // writes its number into the tensor, whose values are safe in the totals by then. So neither the
  // time nor the workspace grows with the tensor.
  void sum_by_update(const Expr& by_sizes, const Expr& by_data) {
    if (as_integer(by_sizes) == 0) return;
    std::vector<Expr> shape = {gated(by_sizes, points(keys_))};
    const View owners = allocate(".owners", i32, shape);
    for (const int axis : row_) shape.push_back(extents_[axis]);
    const Totals totals =
        allocate_totals([&](const std::string& what) { return allocate(what, f64, shape); });
    const auto in_row = [](const Expr& row, std::vector<Expr> column) {
      column.insert(column.begin(), row);
      return column;
    };
    // A row that is not to be written has no owner.
    const Expr nobody = ir::integer(-1, i32);
    const auto owner = [&](const Update& update) { return owners.load(i32, {&update.row, 1}); };

    const Expr gate = both_gates(by_sizes, by_data);
    const DType type = tensor_.type;
    const Update at = update_at(0);
    for_each_update(
        ".totals", gate, true,
        totals.set(in_row(at.row, at.column), table_.load(type, at.position, at.condition)));
    tile::Store vote = store_if(at.condition, table_, at.row_start, cast(type, at.row));
    vote.past_cache = is_for_gpu();
    for_each_update(".votes", gate, false, {vote});
    const Expr elected = cast(i32, table_.load(type, at.row_start, at.condition));
    for_each_update(".owners", gate, false,
                    {owners.store({&at.row, 1}, where(at.condition, elected, nobody))});
    run_schedule(by_sizes, by_data, [&](tile::Compute& compute) {
      const Update update = update_at(compute.first_index);
      compute.stores = totals.add(in_row(cast(i64, owner(update)), update.column),
                                  term_at(compute.first_index), less(nobody, owner(update)));
    });
    for_each_update("", gate, true,
                    {store_if(equal(owner(at), cast(i32, at.row)), table_, at.position,
                              cast(type, totals.get(in_row(at.row, at.column))))});
  }

  const planner::ScheduledGraph& scheduled_;
  Storage& storage_;
  Leaves leaves_;
  int number_;
  const graph::Stage& stage_;
  const planner::LoopNest& nest_;
  const graph::Tensor& tensor_;
  View table_;
  Expr may_write_;
  const ScatterLoops& loops_;
  tile::Block& block_;

  std::vector<Expr> extents_;
  /// The axes along which updates may hit the same element.
  std::vector<int> colliding_;
  /// The axes that each move one coordinate evenly and nothing else, and all the others.
  std::vector<int> row_;
  std::vector<int> keys_;
};

}  // namespace

void lower_scatter(const planner::ScheduledGraph& scheduled, Storage& storage, int scatter,
                   const Expr& may_write, const ScatterLoops& loops, tile::Block& block) {
  ScatterLowering(scheduled, storage, scatter, may_write, loops, block).run();
}

}  // namespace kiln::lowering
