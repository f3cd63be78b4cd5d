#include "tile/lowering/scatter_checks.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/in_place.h"
#include "ir/algebra/simplify.h"
#include "tile/lowering/gates.h"
#include "tile/lowering/plain_loops.h"

namespace kiln::lowering {
namespace {

// On a GPU, more positions than this are shared out among thread blocks.
constexpr std::int64_t kMostForOneBlock = 1 << 14;

}  // namespace

ScatterChecks::ScatterChecks(const planner::ScheduledGraph& scheduled, Storage& storage)
    : scheduled_(scheduled),
      storage_(storage),
      computes_(scheduled, storage),
      place_in_sequence_(scheduled.graph.size(), -1) {
  for (int n = 0; n < std::ssize(scheduled.sequence); ++n) {
    place_in_sequence_[scheduled.sequence[n]] = n;
    if (graph::is_scatter_in_place(scheduled.graph, scheduled.sequence[n]))
      unchecked_.insert(scheduled.sequence[n]);
  }
  const graph::Graph& graph = scheduled.graph;
  for (const int scatter : unchecked_)
    bases_.insert(graph.tensors[graph.stages[scatter].base].producer);
  // The back end's flag also tells of the faults of earlier stages. Where it cannot serve, the
  // first check makes a flag in the workspace.
  const auto may_fail = [&](int stage) {
    return !graph::find_all(Op::require, scheduled.graph.stages[stage].expressions()).empty();
  };
  if (model_of(scheduled).has_fault_flag_per_call && !unchecked_.empty() &&
      std::ranges::any_of(scheduled.sequence, may_fail)) {
    failed_ = storage.add_fault_flag();
    failed_type_ = i64;
  }
}

Expr ScatterChecks::check_before(int root, tile::Block& block) {
  if (!graph::is_scatter_in_place(scheduled_.graph, root) && !bases_.contains(root))
    return ir::truth(true);
  for (const int scatter : std::set(unchecked_)) {
    const graph::Stage& stage = scheduled_.graph.stages[scatter];
    std::vector<Expr> roots = graph::targets_of(stage);
    std::erase_if(roots, [](const Expr& part) { return !contains(part, Op::require); });
    if (!is_computed(graph::find_all(Op::require, roots), scatter, root)) continue;
    // The positions that its value reads at are checked too, where that costs no waiting.
    if (const Expr& value = stage.results[0].value; is_computed({&value, 1}, scatter, root))
      roots.push_back(value);
    check(scatter, roots, scheduled_.graph.tensors[root].name, block);
    unchecked_.erase(scatter);
  }
  return have_passed();
}

Expr ScatterChecks::have_passed() const {
  if (!failed_) return ir::truth(true);
  return equal(failed_->load(failed_type_, {}), ir::integer(0, failed_type_));
}

// Whether all that they read, but for the scatter's own tensor, is in memory before `root` runs.
bool ScatterChecks::is_computed(std::span<const Expr> roots, int scatter, int root) const {
  return std::ranges::all_of(graph::reads_in(roots), [&](const Expr& read) {
    const int producer = scheduled_.graph.tensors[read->value].producer;
    return producer == scatter ||
           place_in_sequence_[scheduled_.root_of(producer)] < place_in_sequence_[root];
  });
}

void ScatterChecks::check(int scatter, std::span<const Expr> roots, const std::string& name,
                          tile::Block& block) {
  const graph::Stage& stage = scheduled_.graph.stages[scatter];
  std::vector<Expr> lowered;
  for (const Expr& root : roots) lowered.push_back(computes_.translate(scatter, root, 0));
  Expr fails = ir::truth(false);
  for (const Expr& require : graph::find_all(Op::require, lowered))
    fails = either(fails, both(require[1], opposite(require)));
  if (is_false(fails)) return;

  // An axis that moves no position matters only if it is empty.
  std::vector<Expr> extents;
  for (int axis = 0; axis < stage.axis_count(); ++axis) {
    const Expr& extent = stage.axes[axis].extent;
    extents.push_back(uses(fails, axis) ? extent : min(extent, ir::integer(1)));
  }
  // A reduction needs an axis.
  if (extents.empty()) extents.push_back(ir::integer(1));
  const targets::ExecutionModel& model = model_of(scheduled_);
  const bool is_shared_out =
      model.is_simt &&
      as_integer(exceeds(capped_product(extents), ir::integer(kMostForOneBlock))) != 0;
  tile::Compute compute = plain_loops(name + ".check", whole_box(extents),
                                      is_shared_out ? stage.axis_count() : 0, 1, 0);
  std::ranges::stable_partition(compute.order, [&](int axis) { return !uses(fails, axis); });
  compute.vector_axis = fails->last_index;
  const graph::Reduced any = graph::builtin_reduction(ir::ReductionKind::any, fails, {}, {});
  if (!is_shared_out) compute.reduction = any.reduction;
  if (!model.is_simt && compute.vector_axis >= 0)
    compute.lanes = compute.axes[compute.vector_axis].tile =
        scheduled_.problem.machine.vector_bytes / 4;
  // Evaluating a `require` is enough to raise the back end's flag.
  if (model.has_fault_flag_per_call) {
    block.emplace_back(std::move(compute));
    return;
  }

  const bool is_first = !failed_;
  if (is_first)
    failed_ = storage_.allocate(name + ".failed", i32, tile::Space::workspace, {}, {}, {}, {});
  const Expr before = is_first ? ir::integer(0, i32) : failed_->load(i32, {});
  if (is_shared_out && is_first)
    block.emplace_back(tile::Compute{.name = compute.name, .stores = {failed_->store({}, before)}});
  tile::Store raise = failed_->store({}, ir::integer(1, i32));
  if (is_shared_out) {
    raise.predicate = fails;
    raise.kind = tile::StoreKind::atomic;
  } else {
    raise.value = where(any.value, raise.value, before);
  }
  compute.stores = {raise};
  block.emplace_back(std::move(compute));
}

}  // namespace kiln::lowering
