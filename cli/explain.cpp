#include <fmt/core.h>
#include <kiln/explain.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "cli/command.h"
#include "cli/job.h"
#include "dsl/program_ir.h"
#include "jit/access.h"
#include "jit/findings.h"

namespace kiln::cli {
namespace {

struct Settings {
  bool llvm = false;
  bool assembly = false;
};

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

void explain_program(const Request& request, const Settings& settings) {
  if (settings.llvm && request.device != Device::cpu()) {
    throw UsageError("--llvm is for the cpu; for CUDA, the source is always shown");
  }
  const std::string& file = request.operands[0];
  const Program program = read_program(file);
  const Explanation explanation = explain(
      program, request.device, compile_options(request, given_or_declared(program, request.sizes)));

  const bool on_gpu = request.device != Device::cpu();
  if (!request.json) {
    std::cout << explanation;
    if (settings.llvm || on_gpu) std::cout << '\n' << explanation.source();
    if (settings.assembly) std::cout << '\n' << explanation.assembly();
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
  if (settings.llvm) fields.push_back({"llvm", explanation.source()});
  if (settings.assembly) fields.push_back({"asm", explanation.assembly()});
  print_json(fields);
}

}  // namespace

Command explain_command() {
  const auto settings = std::make_shared<Settings>();
  return {.name = "explain",
          .synopsis = "FILE [--size NAME=N ...]",
          .summary = "Show a program's schedule, loops and workspace",
          .details =
              "It describes the kernel that bench would time. For CUDA it adds the source, and "
              "each kernel's\n"
              "registers, spills and shared memory; with an architecture as the target it needs no "
              "GPU.\n\n"
              "  kiln explain matmul.kiln --target neon --asm\n"
              "  kiln explain matmul.kiln --target sm_90",
          .operands = Operands::program,
          .options = {flag("llvm", settings->llvm, "show the generated LLVM IR too"),
                      flag("asm", settings->assembly, "show the generated assembly or PTX too")},
          .run = [settings](const Request& request) { explain_program(request, *settings); }};
}

}  // namespace kiln::cli
