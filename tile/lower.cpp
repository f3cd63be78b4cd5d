#include "tile/lower.h"

#include <algorithm>

#include "support/stack.h"
#include "tile/lowering/memory.h"
#include "tile/lowering/nests.h"
#include "tile/lowering/prefetches.h"
#include "tile/lowering/scatter_checks.h"

namespace kiln::lowering {
namespace {

std::map<int, std::vector<int>> members_by_root(const planner::ScheduledGraph& scheduled) {
  std::map<int, std::vector<int>> members;
  for (const int stage : scheduled.sequence) {
    const int root = scheduled.root_of(stage);
    if (root != stage) members[root].push_back(stage);
  }
  return members;
}

tile::Block copy_whole(const planner::ScheduledGraph& scheduled, Storage& storage,
                       std::span<const Storage::Copy> copies) {
  tile::Block block;
  for (const Storage::Copy& copy : copies) {
    Leaves(scheduled, storage)
        .copy(copy, whole_box(scheduled.graph.tensors[copy.tensor].shape), {&block});
  }
  return block;
}

void append(tile::Block& block, tile::Block more) {
  std::ranges::move(more, std::back_inserter(block));
}

std::shared_ptr<const tile::Module> lower_scheduled(const planner::ScheduledGraph& scheduled) {
  const auto module = std::make_shared<tile::Module>();
  module->program = scheduled.graph.program;

  Storage storage(scheduled, *module);
  std::map<int, std::vector<int>> members = members_by_root(scheduled);
  ScatterChecks checks(scheduled, storage, *module);
  std::vector<tile::Block> steps;
  for (const int root : scheduled.sequence) {
    if (scheduled.nests[root].place != planner::Place::memory ||
        (storage.is_idle(root) && members[root].empty()))
      continue;
    tile::Block group;
    const Expr may_write = checks.check_before(root, group);
    append(group, lower_group(scheduled, storage, root, members[root], may_write));
    if (!scheduled.graph.stages[root].is_scatter()) checks.guard(group);
    if (!scheduled.problem.machine.gpu) add_prefetches(scheduled, *module, group);
    if (scheduled.nests[root].prepared) {
      append(module->prepare, std::move(group));
    } else {
      steps.push_back(std::move(group));
    }
  }
  steps.push_back(copy_whole(scheduled, storage, storage.late_outputs()));
  checks.guard(steps.back());
  append(module->prepare, copy_whole(scheduled, storage, storage.kept_constants()));

  plan_memory(*module, steps);
  for (tile::Block& step : steps) append(module->run, std::move(step));
  tile::verify(*module);
  return module;
}

}  // namespace
}  // namespace kiln::lowering

std::shared_ptr<const kiln::tile::Module> kiln::tile::lower(const planner::Plan& plan) {
  return with_large_stack([&] { return lowering::lower_scheduled(*plan.scheduled); });
}
