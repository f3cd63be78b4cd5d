// From a complete schedule to the tile IR.
#include <algorithm>

#include "schedules/lowering/memory.h"
#include "schedules/lowering/nests.h"
#include "schedules/lowering/prefetches.h"
#include "schedules/lowering/scatter_checks.h"
#include "support/stack.h"

namespace kiln::schedules {
namespace {

std::map<int, std::vector<int>> members_by_root(const Layout& layout) {
  std::map<int, std::vector<int>> members;
  for (const int stage : layout.sequence) {
    const int root = layout.root_of(stage);
    if (root != stage) members[root].push_back(stage);
  }
  return members;
}

tile::Block copy_whole(const Layout& layout, Storage& storage,
                       std::span<const Storage::Copy> copies) {
  tile::Block block;
  for (const Storage::Copy& copy : copies) {
    Leaves(layout, storage)
        .copy(copy, whole_box(layout.graph.tensors[copy.tensor].shape), {&block});
  }
  return block;
}

void append(tile::Block& block, tile::Block more) {
  std::ranges::move(more, std::back_inserter(block));
}

std::shared_ptr<const tile::Module> lower_layout(const Layout& layout) {
  const auto module = std::make_shared<tile::Module>();
  module->program = layout.graph.program;

  Storage storage(layout, *module);
  std::map<int, std::vector<int>> members = members_by_root(layout);
  ScatterChecks checks(layout, storage, *module);
  std::vector<tile::Block> steps;
  for (const int root : layout.sequence) {
    if (layout.nests[root].place != Place::memory ||
        (storage.is_idle(root) && members[root].empty()))
      continue;
    tile::Block group;
    const Expr may_write = checks.check_before(root, group);
    append(group, lower_group(layout, storage, root, members[root], may_write));
    if (!layout.graph.stages[root].is_scatter()) checks.guard(group);
    if (!layout.problem.machine.gpu) add_prefetches(layout, *module, group);
    if (layout.nests[root].prepared) {
      append(module->prepare, std::move(group));
    } else {
      steps.push_back(std::move(group));
    }
  }
  steps.push_back(copy_whole(layout, storage, storage.late_outputs()));
  checks.guard(steps.back());
  append(module->prepare, copy_whole(layout, storage, storage.kept_constants()));

  plan_memory(*module, steps);
  for (tile::Block& step : steps) append(module->run, std::move(step));
  tile::verify(*module);
  return module;
}

}  // namespace

std::shared_ptr<const tile::Module> lower(const Plan& plan) {
  return with_room([&] { return lower_layout(*plan.layout); });
}

}  // namespace kiln::schedules
