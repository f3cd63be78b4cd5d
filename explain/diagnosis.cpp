#include "explain/diagnosis.h"

#include <algorithm>

#include "explain/advice.h"
#include "explain/roofline/model.h"

namespace kiln::analysis {

Diagnosis diagnose(const GroupWork& group, std::span<const codegen::KernelUsage> kernels,
                   double seconds, const RunContext& context) {
  const RooflineModel model(group, context.ceilings, context.gpu && context.gpu->tf32);

  // What bounds it depends on the work that it executes, on the threads that it uses.
  const ExecutedWork& executed = group.executed;
  const double threads = std::clamp<double>(executed.tasks, 1, context.ceilings.threads);
  LowerBounds actual = model.lower_bounds(
      threads, context.gpu ? static_cast<int>(kernels.size()) : executed.parallel_loops);
  actual.compute *= std::max(executed.operations / std::max(group.least.total, 1.0), 1.0);

  // How close it comes to the roof depends on the least work, on one thread or on all.
  const LowerBounds best = std::min(model.lower_bounds(1, context.gpu ? 1 : 0),
                                    model.lower_bounds(context.ceilings.threads, 1),
                                    [](auto& a, auto& b) { return a.seconds() < b.seconds(); });

  Explanation::Verdict verdict{actual.bound(), seconds, best.seconds() / seconds};
  verdict.advice = advice_for({group, kernels, context, model, actual, threads}, verdict);
  return {std::move(verdict), {best.seconds(), best.bound(), model.main_peak(), best.level->name}};
}

}  // namespace kiln::analysis
