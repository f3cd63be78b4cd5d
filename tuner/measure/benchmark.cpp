#include "tuner/measure/benchmark.h"

#include "dsl/ir_of.h"
#include "jit/held_inputs.h"
#include "runtime/sizes.h"
#include "tuner/measure/workload.h"

namespace kiln::tuner {

Timing benchmark(const Program& program, const Kernel& kernel, const Sizes& sizes,
                 Seconds duration) {
  const auto ir = ir::ir_of(program);
  runtime::SizeSolver solver(*ir);
  solver.give(sizes, "as given");
  const Kernel plain = jit::taking_all_inputs(kernel);
  Workload workload = Workload::generate(ir, solver.finish(), plain);
  return workload.time(workload.bind(plain), duration);
}

}  // namespace kiln::tuner
