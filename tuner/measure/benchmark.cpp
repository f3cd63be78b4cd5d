#include "tuner/measure/benchmark.h"

#include "dsl/ir_of.h"
#include "runtime/sizes.h"
#include "tuner/measure/workload.h"

namespace kiln::tuner {

Timing benchmark(const Program& program, const Kernel& kernel, const Sizes& sizes,
                 Seconds duration) {
  const auto ir = ir::ir_of(program);
  runtime::SizeSolver solver(*ir);
  solver.give(sizes, "as given");
  Workload workload = Workload::generate(ir, solver.finish(), kernel);
  return workload.time(workload.bind(kernel), duration);
}

}  // namespace kiln::tuner
