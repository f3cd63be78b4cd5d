#include "tile/lowering/scatter_sums.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/in_place.h"
#include "ir/algebra/simplify.h"
#include "support/types.h"
#include "targets/gpu_scatters.h"
#include "tile/lowering/gates.h"
#include "tile/lowering/plain_loops.h"
#include "tile/totals.h"

namespace kiln::lowering {
namespace {

using tile::Totals;

// Rows are counted by a hash of their positions, in buckets that fit the first-level cache, or the
// second if so few would fill up by chance.
constexpr std::int64_t kFewBuckets = 1 << 11;
constexpr std::int64_t kManyBuckets = 1 << 16;
// Counting costs little beside updating rows of this length, or totals that miss the caches.
constexpr std::int64_t kLongRow = 8;
constexpr std::int64_t kMostInCache = 1 << 17;
// An f32 holds the numbers of this many rows exactly.
constexpr std::int64_t kMostNumbered = 1 << 24;

class LongSum {
 public:
  LongSum(const planner::ScheduledGraph& scheduled, Storage& storage, int number, Expr may_write,
          ScatterEmitter& emitter)
      : scheduled_(scheduled),
        model_(model_of(scheduled)),
        storage_(storage),
        computes_(scheduled, storage),
        number_(number),
        stage_(scheduled.graph.stages[number]),
        nest_(scheduled.nests[number]),
        tensor_(scheduled.graph.tensors[number]),
        target_(storage.view(number)),
        may_write_(std::move(may_write)),
        emitter_(emitter),
        axes_(emitter.axes()) {}

  void run(const Expr& is_long) {
    // The parts of a split need copies of the tensor in any case.
    if (nest_.split_axis >= 0) return sum_by_element({});

    const bool has_positions =
        std::ranges::none_of(graph::reads_in(graph::targets_of(stage_)), [&](auto& read) {
          return scheduled_.root_of(scheduled_.graph.tensors[read->value].producer) == number_;
        });
    const Expr is_sparse =
        has_positions
            ? both_gates(exceeds(capped_product(tensor_.shape), capped_product(axes_.extents) * 2),
                         exceeds(ir::integer(kMostNumbered), axes_.points(axes_.keys)))
            : ir::integer(0);
    const Expr is_large = exceeds(capped_product(tensor_.shape), ir::integer(kMostInCache));
    const Expr is_counted = !has_positions || model_.is_simt ? ir::integer(0)
                            : scheduled_.typical(axes_.points(axes_.row)) >= kLongRow
                                ? is_long
                                : both_gates(is_long, max(is_sparse, is_large));
    if (as_integer(is_counted) == 0) {
      emitter_.update_directly({.by_sizes = unless(is_long)});
      sum_by_element({both_gates(is_long, unless(is_sparse))});
      sum_by_update({both_gates(is_long, is_sparse)});
    } else {
      const Expr is_crowded = max(count_hits(is_counted), is_long - is_counted);
      emitter_.update_directly({.by_data = unless(is_crowded)});
      sum_by_element({both_gates(is_long, unless(is_sparse)), is_crowded});
      sum_by_update({both_gates(is_long, is_sparse), is_crowded});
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

  Update update_at(int depth) {
    Update update{
        .condition = both(may_write_, computes_.translate(number_, stage_.condition, depth)),
        .row = ir::integer(0)};
    std::vector<Expr> firsts(depth + axes_.extents.size());
    for (const int axis : axes_.row) {
      update.column.push_back(ir::index(depth + axis));
      firsts[depth + axis] = ir::integer(0);
    }
    for (const int axis : axes_.keys)
      update.row = update.row * axes_.extents[axis] + ir::index(depth + axis);
    for (const Expr& coordinate : stage_.position) {
      update.position.push_back(computes_.translate(number_, coordinate, depth));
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
    return computes_.translate(number_, term, depth);
  }

  // A pass over all updates, or over the first of each row.
  void for_each_update(std::string_view what, const Expr& gate, bool whole_rows,
                       std::vector<tile::Store> stores) {
    Box box = whole_box(axes_.extents);
    box[axes_.colliding[0]].end = gated(gate, box[axes_.colliding[0]].end);
    for (const int axis : whole_rows ? std::span<const int>() : axes_.row)
      box[axis].end = ir::integer(1);
    tile::Compute compute =
        plain_loops(tensor_.name + std::string(what), box, stage_.axis_count(), 1, 0);
    compute.order = axes_.keys;
    compute.order.insert(whole_rows ? compute.order.end() : compute.order.begin(),
                         axes_.row.begin(), axes_.row.end());
    const bool has_vectors = model_.is_simt || (whole_rows && !axes_.row.empty());
    compute.vector_axis = has_vectors ? compute.order.back() : -1;
    if (has_vectors && !model_.is_simt)
      compute.lanes = compute.axes[compute.vector_axis].tile = emitter_.lanes();
    compute.stores = std::move(stores);
    emitter_.emit(std::move(compute));
  }

  View allocate(std::string_view what, DType type, const std::vector<Expr>& shape) {
    return storage_.allocate(tensor_.name + std::string(what), type, tile::Space::workspace, shape,
                             whole_box(shape), {}, {});
  }

  // Gives a gate that is 1 if some row may be hit more than kRunLength times. It is kept in front
  // of the buckets.
  Expr count_hits(const Expr& is_counted) {
    const Expr needs_many =
        exceeds(axes_.points(axes_.keys), ir::integer(kFewBuckets * graph::kRunLength / 4));
    const Expr buckets = needs_many * (kManyBuckets - kFewBuckets) + kFewBuckets;
    const std::vector<Expr> shape = {gated(is_counted, buckets + 1)};
    const View counts = allocate(".hits", i32, shape);
    const std::vector<Expr> flag = {ir::integer(0)};
    const Expr zero = ir::integer(0, i32);
    tile::Compute clear =
        plain_loops(tensor_.name + ".hits", whole_box(shape), 1, emitter_.lanes(), 0);
    clear.stores = {counts.store(graph::identity(1), zero)};
    emitter_.emit(std::move(clear));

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
         counts.store_if(less_equal(ir::integer(graph::kRunLength, i32), hits), flag, one)});
    const Expr has_counts = ir::simplify(less(ir::integer(0), is_counted));
    return cast(i64, both(has_counts, less(zero, counts.load(i32, flag, has_counts))));
  }

  Totals allocate_totals(const std::function<View(std::string)>& allocate_one) const {
    Totals totals{{allocate_one(".totals")}};
    if (tensor_.type == f64) totals.views.push_back(allocate_one(".errors"));
    return totals;
  }

  void sum_by_element(const Gates& gates) {
    if (as_integer(gates.by_sizes) == 0) return;
    std::vector<Expr> shape = tensor_.shape;
    // A thread block's private copy needs a constant shape.
    const auto elements = as_integer(capped_product(shape));
    const bool is_copied = model_.has_shared_memory && elements &&
                           targets::fits_private_copy(f64, static_cast<double>(*elements));
    if (!shape.empty() && !is_copied) shape[0] = gated(gates.by_sizes, shape[0]);
    const Totals totals = allocate_totals([&](const std::string& what) {
      return storage_.allocate_copies(tensor_.name + what, f64, shape, nest_.parts);
    });
    const Expr gate = both_gates(gates.by_sizes, gates.by_data);
    emitter_.clear_copies(gate, [&](std::span<const Expr> point) {
      return totals.set(point, graph::identity_of(Op::add, f64));
    });
    emitter_.run_schedule(gates, [&](tile::Compute& compute) {
      Update update = update_at(compute.first_index);
      update.position.insert(update.position.begin(),
                             nest_.split_axis >= 0 ? ir::index(0) : ir::integer(0));
      compute.stores =
          totals.add(update.position, term_at(compute.first_index),
                     computes_.translate(number_, stage_.condition, compute.first_index));
    });
    emitter_.merge_copies(gate, [&](std::span<const Expr> point) { return totals.get(point); });
  }

  // The rows of updates that meet share the totals of one of them, their owner. To elect it, each
  // writes its number into the tensor, whose values are safe in the totals by then. So neither the
  // time nor the workspace grows with the tensor.
  void sum_by_update(const Gates& gates) {
    if (as_integer(gates.by_sizes) == 0) return;
    std::vector<Expr> shape = {gated(gates.by_sizes, axes_.points(axes_.keys))};
    const View owners = allocate(".owners", i32, shape);
    for (const int axis : axes_.row) shape.push_back(axes_.extents[axis]);
    const Totals totals =
        allocate_totals([&](const std::string& what) { return allocate(what, f64, shape); });
    const auto in_row = [](const Expr& row, std::vector<Expr> column) {
      column.insert(column.begin(), row);
      return column;
    };
    // A row that is not to be written has no owner.
    const Expr nobody = ir::integer(-1, i32);
    const auto owner = [&](const Update& update) { return owners.load(i32, {&update.row, 1}); };

    const Expr gate = both_gates(gates.by_sizes, gates.by_data);
    const DType type = tensor_.type;
    const Update at = update_at(0);
    for_each_update(
        ".totals", gate, true,
        totals.set(in_row(at.row, at.column), target_.load(type, at.position, at.condition)));
    tile::Store vote = target_.store_if(at.condition, at.row_start, cast(type, at.row));
    if (model_.is_simt) vote.kind = tile::StoreKind::atomic;
    for_each_update(".votes", gate, false, {vote});
    const Expr elected = cast(i32, target_.load(type, at.row_start, at.condition));
    for_each_update(".owners", gate, false,
                    {owners.store({&at.row, 1}, where(at.condition, elected, nobody))});
    emitter_.run_schedule(gates, [&](tile::Compute& compute) {
      const Update update = update_at(compute.first_index);
      compute.stores = totals.add(in_row(cast(i64, owner(update)), update.column),
                                  term_at(compute.first_index), less(nobody, owner(update)));
    });
    for_each_update("", gate, true,
                    {target_.store_if(equal(owner(at), cast(i32, at.row)), at.position,
                                      cast(type, totals.get(in_row(at.row, at.column))))});
  }

  const planner::ScheduledGraph& scheduled_;
  const targets::ExecutionModel& model_;
  Storage& storage_;
  ComputeBuilder computes_;
  int number_;
  const graph::Stage& stage_;
  const planner::LoopNest& nest_;
  const graph::Tensor& tensor_;
  View target_;
  Expr may_write_;
  ScatterEmitter& emitter_;
  const ScatterAxes& axes_;
};

}  // namespace

Expr is_long_sum(const graph::Stage& scatter, const ScatterAxes& axes) {
  if (scatter.combines != Op::add || !is_float(scatter.results[0].value->type))
    return ir::integer(0);
  return both_gates(exceeds(axes.points(axes.colliding), ir::integer(graph::kRunLength)),
                    exceeds(capped_product(axes.extents), ir::integer(0)));
}

void lower_long_sum(const planner::ScheduledGraph& scheduled, Storage& storage, int scatter,
                    const Expr& may_write, const Expr& is_long, ScatterEmitter& emitter) {
  LongSum(scheduled, storage, scatter, may_write, emitter).run(is_long);
}

}  // namespace kiln::lowering
