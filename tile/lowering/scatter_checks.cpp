#include "tile/lowering/scatter_checks.h"

#include <algorithm>

#include "graph/combiners.h"
#include "graph/in_place.h"
#include "ir/algebra/simplify.h"
#include "tile/lowering/plain_loops.h"

namespace kiln::lowering {
namespace {

// On a GPU, more positions than this are shared out among thread blocks.
constexpr std::int64_t kMostForOneBlock = 1 << 14;

}  // namespace

ScatterChecks::ScatterChecks(const planner::ScheduledGraph& scheduled, Storage& storage,
                             const tile::Module& module)
    : scheduled_(scheduled),
      module_(module),
      storage_(storage),
      leaves_(scheduled, storage),
      place_in_sequence_(scheduled.graph.size(), -1) {
  for (int n = 0; n < std::ssize(scheduled.sequence); ++n) {
    place_in_sequence_[scheduled.sequence[n]] = n;
    if (graph::is_scatter_in_place(scheduled.graph, scheduled.sequence[n]))
      unchecked_.insert(scheduled.sequence[n]);
  }
  const graph::Graph& graph = scheduled.graph;
  for (const int scatter : unchecked_)
    bases_.insert(graph.tensors[graph.stages[scatter].base].home);
  for (int argument = graph.program->input_count;
       const ir::OutputInfo& output : graph.program->outputs) {
    if (output.in_place >= 0 &&
        graph.program->tensors[output.tensor].kind == ir::TensorKind::scatter)
      arguments_.insert(argument);
    ++argument;
  }
  // The CPU's flag also tells of the faults of earlier stages. A GPU's stays raised from one call
  // to the next, until the stream is waited for, so there the checks have one of their own.
  const auto may_fail = [&](int stage) {
    return !graph::find_all(Op::require, scheduled.graph.stages[stage].expressions()).empty();
  };
  if (!scheduled.problem.machine.gpu && !unchecked_.empty() &&
      std::ranges::any_of(scheduled.sequence, may_fail))
    failed_ = storage.add_fault_flag();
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
  return may_write();
}

void ScatterChecks::guard(tile::Block& block) const {
  for (tile::Statement& statement : block) {
    if (auto* loop = std::get_if<tile::Loop>(&statement)) guard(loop->body);
    auto* compute = std::get_if<tile::Compute>(&statement);
    if (compute == nullptr) continue;
    for (const auto stores :
         {std::span(compute->stores),
          compute->carry ? std::span(compute->carry->saves) : std::span<tile::Store>()}) {
      for (tile::Store& store : stores) {
        if (arguments_.contains(module_.buffers[store.buffer].argument))
          store.predicate = both(may_write(), store.predicate);
      }
    }
  }
}

Expr ScatterChecks::may_write() const {
  if (!failed_) return ir::truth(true);
  const DType type = scheduled_.problem.machine.gpu ? i32 : i64;
  return equal(failed_->load(type, {}), ir::integer(0, type));
}

// Whether all that they read, but for the scatter's own tensor, is in memory before `root` runs.
bool ScatterChecks::is_computed(std::span<const Expr> roots, int scatter, int root) const {
  return std::ranges::all_of(graph::reads_in(roots), [&](const Expr& read) {
    const int home = scheduled_.graph.tensors[read->value].home;
    return home == scatter ||
           place_in_sequence_[scheduled_.root_of(home)] < place_in_sequence_[root];
  });
}

void ScatterChecks::check(int scatter, std::span<const Expr> roots, const std::string& name,
                          tile::Block& block) {
  const graph::Stage& stage = scheduled_.graph.stages[scatter];
  std::vector<Expr> lowered;
  for (const Expr& root : roots) lowered.push_back(leaves_.translate(scatter, root, 0));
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
  const targets::Machine& machine = scheduled_.problem.machine;
  const bool is_shared_out = machine.gpu && as_integer(exceeds(capped_product(extents),
                                                               ir::integer(kMostForOneBlock))) != 0;
  tile::Compute compute = plain_loops(name + ".check", whole_box(extents),
                                      is_shared_out ? stage.axis_count() : 0, 1, 0);
  std::ranges::stable_partition(compute.order, [&](int axis) { return !uses(fails, axis); });
  compute.vector_axis = fails->last_index;
  const graph::Reduced any = graph::builtin_reduction(ir::ReductionKind::any, fails, {}, {});
  if (!is_shared_out) compute.reduction = any.reduction;
  if (!machine.gpu) {
    if (compute.vector_axis >= 0)
      compute.lanes = compute.axes[compute.vector_axis].tile = machine.vector_bytes / 4;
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
    raise.past_cache = true;
  } else {
    raise.value = where(any.value, raise.value, before);
  }
  compute.stores = {raise};
  block.emplace_back(std::move(compute));
}

}  // namespace kiln::lowering
