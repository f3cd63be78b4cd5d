#include "tile/lowering/build_loops.h"

#include <algorithm>

#include "tile/lowering/loop_nests.h"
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
    ComputeBuilder(scheduled, storage)
        .copy(copy, whole_box(scheduled.graph.tensors[copy.tensor].shape), {&block});
  }
  return block;
}

void append(tile::Block& block, tile::Block more) {
  std::ranges::move(more, std::back_inserter(block));
}

}  // namespace

GroupedModule build_loops(const planner::ScheduledGraph& scheduled) {
  GroupedModule lowered{{.program = scheduled.graph.program}};
  tile::Module& module = lowered.module;
  const auto add_group = [&](tile::Block block, const Expr& checks_passed) {
    lowered.groups.push_back({module.run.size(), block.size(), checks_passed});
    append(module.run, std::move(block));
  };
  const auto add_prepared_group = [&](tile::Block block) {
    lowered.prepared_groups.push_back({module.prepare.size(), block.size(), ir::truth(true)});
    append(module.prepare, std::move(block));
  };

  Storage storage(scheduled, module);
  ScatterChecks checks(scheduled, storage);
  std::map<int, std::vector<int>> members = members_by_root(scheduled);
  for (const int root : scheduled.sequence) {
    if (scheduled.nests[root].place != planner::Place::memory ||
        (storage.is_redundant_copy(root) && members[root].empty()))
      continue;
    tile::Block block;
    const Expr may_write = checks.check_before(root, block);
    append(block, lower_group(scheduled, storage, root, members[root], may_write));
    if (scheduled.graph.stages[root].prepared) {
      add_prepared_group(std::move(block));
    } else {
      // A scatter has `may_write` among its own predicates.
      const bool is_scatter = scheduled.graph.stages[root].is_scatter();
      add_group(std::move(block), is_scatter ? ir::truth(true) : checks.have_passed());
    }
  }
  add_group(copy_whole(scheduled, storage, storage.late_outputs()), checks.have_passed());
  add_prepared_group(copy_whole(scheduled, storage, storage.kept_constants()));
  return lowered;
}

}  // namespace kiln::lowering
