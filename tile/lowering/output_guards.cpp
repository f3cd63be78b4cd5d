#include "tile/lowering/output_guards.h"

#include "ir/algebra/build.h"

namespace kiln::lowering {
namespace {

bool is_scattered_in_place(const tile::Module& module, int buffer) {
  const ir::Program& program = *module.program;
  const int number = module.buffers[buffer].argument - program.input_count;
  if (number < 0) return false;
  const ir::OutputInfo& output = program.outputs[number];
  return output.in_place >= 0 && program.tensors[output.tensor].kind == ir::TensorKind::scatter;
}

void guard(const tile::Module& module, std::span<tile::Statement> block,
           const ir::Expr& condition) {
  const auto guard_stores = [&](std::vector<tile::Store>& stores) {
    for (tile::Store& store : stores) {
      if (is_scattered_in_place(module, store.buffer))
        store.predicate = both(condition, store.predicate);
    }
  };
  for (tile::Statement& statement : block) {
    if (auto* loop = std::get_if<tile::Loop>(&statement)) guard(module, loop->body, condition);
    if (auto* compute = std::get_if<tile::Compute>(&statement)) {
      guard_stores(compute->stores);
      if (compute->carry) guard_stores(compute->carry->saves);
    }
  }
}

}  // namespace

GroupedModule guard_outputs(GroupedModule lowered) {
  for (const Group& group : lowered.groups)
    guard(lowered.module, lowered.statements(group), group.checks_passed);
  return lowered;
}

}  // namespace kiln::lowering
