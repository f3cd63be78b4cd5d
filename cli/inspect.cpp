// bench and explain: two views of the kernel for a program's given and declared sizes.
#include <fmt/core.h>
#include <kiln/explain.h>

#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/job.h"
#include "dsl/program_ir.h"
#include "jit/access.h"
#include "jit/findings.h"
#include "jit/sizes.h"
#include "tuner/measure.h"

namespace kiln::cli {
namespace {

// A size with no value at all stays a run-time size.
Sizes given_or_declared(const Program& program, Sizes sizes) {
  const auto ir = ir::ir_of(program);
  for (const ir::SizeInfo& size : ir->sizes) {
    if (size.declared && std::ranges::count(sizes, size.name, &SizeValue::name) == 0) {
      sizes.emplace_back(size.name, *size.declared);
    }
  }
  return sizes;
}

std::vector<Fields> kernels_of(const Explanation& explanation) {
  std::vector<Fields> kernels;
  for (const cuda::Usage& usage : jit::Access::findings(explanation).usage) {
    kernels.push_back({{"name", usage.function},
                       {"blocks", usage.blocks},
                       {"threads", std::int64_t{usage.threads}},
                       {"registers", usage.registers},
                       {"spill_bytes", usage.spill_bytes},
                       {"stack_bytes", usage.stack_bytes},
                       {"shared_bytes", usage.shared_bytes}});
  }
  return kernels;
}

}  // namespace

void bench_command(const Request& request) {
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  const Sizes sizes = jit::infer_sizes(program, {}, request.sizes);
  const Kernel kernel = compile(program, request.device, compile_options(request, sizes));
  const tuner::Timing timing = tuner::benchmark(program, kernel, sizes);

  if (request.json) {
    Fields fields = kernel_fields(file, sizes, kernel.origin());
    fields.push_back({"median_s", timing.median_seconds});
    fields.push_back({"least_s", timing.least_seconds});
    fields.push_back({"calls", timing.calls});
    print_json(fields);
    return;
  }
  std::cout << fmt::format("{}: median {}, least {}, in {} with the {} schedule\n",
                           title(file, sizes), time_text(timing.median_seconds),
                           time_text(timing.least_seconds), counted(timing.calls, "call"),
                           to_string(kernel.origin()));
}

void explain_command(const Request& request) {
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  const Explanation explanation = explain(
      program, request.device, compile_options(request, given_or_declared(program, request.sizes)));

  const bool on_gpu = request.device != Device::cpu();
  if (!request.json) {
    std::cout << explanation;
    if (request.llvm || on_gpu) std::cout << '\n' << explanation.source();
    if (request.assembly) std::cout << '\n' << explanation.assembly();
    return;
  }
  Fields fields = {{"file", file},
                   {"sizes", explanation.sizes()},
                   {"schedule", std::string(to_string(explanation.origin()))},
                   {"schedule_text", to_string(explanation.schedule())},
                   {"loops", explanation.loops()},
                   {"workspace_bytes", nullptr}};
  if (const auto bytes = explanation.workspace_bytes()) {
    fields.back().value = static_cast<std::int64_t>(*bytes);
  }
  if (on_gpu) {
    fields.push_back({"kernels", kernels_of(explanation)});
    fields.push_back({"source", explanation.source()});
  }
  if (request.llvm) fields.push_back({"llvm", explanation.source()});
  if (request.assembly) fields.push_back({"asm", explanation.assembly()});
  print_json(fields);
}

}  // namespace kiln::cli
