#include <fmt/core.h>

#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/job.h"
#include "runtime/sizes.h"
#include "tuner/measure/benchmark.h"

namespace kiln::cli {
namespace {

void time_program(const Request& request, const std::vector<std::string>& dynamic) {
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  const Sizes sizes = runtime::infer_sizes(program, {}, request.sizes);
  CompileOptions options = compile_options(request, sizes);
  choose_sizes(program, dynamic, options);
  const Kernel kernel = compile(program, request.device, options);
  const Timing timing = tuner::benchmark(program, kernel, sizes);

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

}  // namespace

Command bench_command() {
  const auto dynamic = std::make_shared<std::vector<std::string>>();
  return {.name = "bench",
          .synopsis = "FILE [--size NAME=N ...]",
          .summary = "Time a program on random data",
          .details =
              "It uses the tuned schedule if the cache has one.\n\n"
              "  kiln bench matmul.kiln --threads 1",
          .operands = Operands::program,
          .options = {dynamic_option(*dynamic)},
          .run = [dynamic](const Request& request) { time_program(request, *dynamic); }};
}

}  // namespace kiln::cli
