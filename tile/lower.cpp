#include "tile/lower.h"

#include "support/pass_log.h"
#include "support/stack.h"
#include "targets/execution_model.h"
#include "tile/lowering/build_loops.h"
#include "tile/lowering/memory.h"
#include "tile/lowering/output_guards.h"
#include "tile/lowering/prefetches.h"

namespace kiln::lowering {
namespace {

tile::Module run_passes(const planner::ScheduledGraph& scheduled) {
  PassLog log;
  const auto checked = [&](std::string_view pass, GroupedModule result) {
    tile::verify(result.module);
    log.after(pass, [&] { return to_text(result.module) + describe_memory(result.module); });
    return result;
  };

  // Each stored tensor gets a buffer, and each fusion group its loops.
  GroupedModule lowered = checked("build loops", build_loops(scheduled));

  // A call that fails leaves the tensors that it scatters into as they were.
  lowered = checked("guard outputs", guard_outputs(std::move(lowered)));

  // Each block asks for the next one's data while it computes.
  if (targets::execution_model(scheduled.problem.machine).needs_prefetches)
    lowered = checked("add prefetches", add_prefetches(std::move(lowered), scheduled));

  // Buffers that are never live at once share memory.
  return checked("plan memory", plan_memory(std::move(lowered))).module;
}

}  // namespace
}  // namespace kiln::lowering

std::shared_ptr<const kiln::tile::Module> kiln::tile::lower(const planner::Plan& plan) {
  return with_large_stack(
      [&] { return std::make_shared<const Module>(lowering::run_passes(*plan.scheduled)); });
}
