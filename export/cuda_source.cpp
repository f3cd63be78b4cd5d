#include "export/cuda_source.h"

#include <algorithm>
#include <sstream>

#include "export/description.h"
#include "export/embedded.h"
#include "runtime/arguments.h"
#include "support/build_id.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

// The numbers are the kernel's name, Kiln's version and the GPU's capability.
constexpr std::string_view kFile =
    R"(// {0}: a kernel that Kiln {1} exported. {0}.h describes its functions.
// Build it with nvcc -std=c++17 -arch=sm_{2} --fmad=false, and never with --use_fast_math.
#include <cuda_runtime.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < {2}0
#error "{0} was exported for sm_{2}: build it with -arch=sm_{2} or a later one"
#endif

// The kernels and the runtime each have types and helpers that not every program uses.
#pragma nv_diag_suppress 177

namespace kiln_{0}_device {{

{kernels}
}}  // namespace kiln_{0}_device

extern "C" {{

{types}
{message}
__attribute__((weak)) cudaMemPool_t kiln_gpu_pools_1[64];

}}  // extern "C"

namespace kiln_{0}_host {{

namespace device = kiln_{0}_device;

static const int64_t kArrayAlignment = {array_alignment};
static const int64_t kMemoryAlignment = {memory_alignment};
static const int64_t kWorkspaceStep = {workspace_step};
static const int64_t kPackedStep = {packed_step};
static const bool kCanFault = {can_fault};

{runtime}
{tables}
{launches}}}  // namespace kiln_{0}_host
{wrappers})";

// Every program's kernels have the same names, so they must take their namespace's.
std::string without_c_linkage(std::string source) {
  constexpr std::string_view kLinkage = "extern \"C\" ";
  for (std::size_t at = 0; (at = source.find(kLinkage, at)) != std::string::npos;)
    source.erase(at, kLinkage.size());
  return source;
}

// A header's text, for the inside of a namespace. What it includes is at the top of kFile.
std::string pasted(std::string_view header) {
  std::istringstream lines{std::string(runtime_file(header))};
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("#include") && line != "#pragma once") text += line + '\n';
  }
  return text + '\n';
}

std::string address_of(const cuda::Parameter& parameter) {
  using Kind = cuda::Parameter::Kind;
  switch (parameter.kind) {
    case Kind::argument: return fmt::format("&call->pointers[{}]", parameter.number);
    case Kind::size: return fmt::format("&call->sizes[{}]", parameter.number);
    case Kind::workspace: return "&addresses->workspace";
    case Kind::constants: return "&addresses->constants";
    case Kind::fault: return "&addresses->fault";
    case Kind::by_value: return "&addresses->by_value";
    case Kind::stride:
    case Kind::map: break;
  }
  internal_error("an exported kernel has a parameter that its launcher cannot give");
}

std::string launches_of(std::string_view name, const std::vector<cuda::Launch>& launches,
                        ir::Formulas& formulas) {
  std::string text = fmt::format(
      "static kiln_status {}(const Call* call, Addresses* addresses) {{\n  (void)call, "
      "(void)addresses;\n",
      name);
  for (const cuda::Launch& launch : launches) {
    std::string parameters;
    for (const cuda::Parameter& parameter : launch.parameters)
      parameters += address_of(parameter) + ", ";
    text += fmt::format(
        "  void* for_{0}[] = {{{1}NULL}};\n  KILN_TRY(launch(call, device::{0}, {2}, {3}, {4}, "
        "for_{0}));\n",
        launch.function, parameters, formulas.step(launch.blocks), launch.threads,
        launch.shared_bytes);
  }
  return text + "  return KILN_OK;\n}\n\n";
}

// The definition of a function of the header, which gathers its parameters into the arrays that the
// runtime's function takes.
std::string wrapper_of(Function function, const Interface& interface, std::size_t steps) {
  using Kind = Parameter::Kind;
  std::string body;
  std::string passed;
  for (int number = 0; Parameter & parameter : function.parameters) {
    // CUDA's headers define macros that a tensor's name may meet.
    if (!parameter.places.empty()) parameter.name = fmt::format("argument{}", number++);
    if (parameter.kind == Kind::handle) {
      passed += fmt::format("{}{}, ", function.job == Function::Job::bind ? "(void**)" : "",
                            parameter.name);
    }
    for (const int place : parameter.places) {
      body += parameter.kind == Kind::size
                  ? fmt::format("  sizes[{}] = {};\n", place, parameter.name)
                  : fmt::format("  pointers[{}] = (void*){};\n", place, parameter.name);
    }
  }
  const std::string callee =
      fmt::format("kiln_{}_host::{}", interface.name, function.runtime_function());
  if (function.job == Function::Job::release) {
    body = fmt::format("  {}(constants);\n", callee);
  } else {
    if (function.job != Function::Job::bind && !interface.has_constants) passed += "NULL, ";
    if (function.takes_arrays()) {
      passed += "pointers, ";
      body.insert(0, fmt::format("  void* pointers[{}] = {{}};\n",
                                 runtime::argument_count(*interface.problem.program)));
    }
    body = fmt::format(
        "  int64_t sizes[{}] = {{}};\n  int64_t values[{}];\n{}  return {}({}sizes, values, "
        "options);\n",
        std::max<std::size_t>(interface.binding_times.size(), 1), steps, body, callee, passed);
  }
  return fmt::format("\nextern \"C\"\n{} {{\n{}}}\n", prototype(function), body);
}

}  // namespace

bool can_fault(const cuda::Generated& generated) {
  return std::ranges::any_of(generated.call, [](const cuda::Launch& launch) {
    return std::ranges::count(launch.parameters, cuda::Parameter::Kind::fault,
                              &cuda::Parameter::kind) != 0;
  });
}

std::string cuda_source(const Interface& interface, const cuda::Generated& generated,
                        int capability) {
  ir::Formulas formulas(interface.problem.fixed);
  const std::int64_t workspace_step = formulas.step(generated.workspace_bytes);
  const std::int64_t packed_step = formulas.step(generated.constant_bytes);
  std::string launches = launches_of("launch_binding", generated.binding, formulas);
  launches += launches_of("launch_call", generated.call, formulas);
  const Description description = describe(interface, std::move(formulas));
  std::string tables;
  for (const Record& record : description.records) tables += as_c(record);

  std::string runtime;
  for (const char* file :
       {"ir/size_checks.h", "runtime/freestanding/call_checks.h", "export/runtime/description.h",
        "export/runtime/checks.h", "export/runtime/calls.h", "export/runtime/cuda.cuh"}) {
    runtime += pasted(file);
  }
  std::string wrappers;
  if (interface.has_constants) wrappers = fmt::format("\nstruct {}_constants;\n", interface.name);
  for (const Function& function : interface.functions)
    wrappers += wrapper_of(function, interface, description.step_count);

  using fmt::arg;
  return fmt::format(fmt::runtime(kFile), interface.name, version(), capability,
                     arg("kernels", without_c_linkage(generated.source)),
                     arg("types", runtime_file("export/runtime/types.h")),
                     arg("message", runtime_file("export/runtime/message.h")),
                     arg("array_alignment", cuda::kArgumentAlignment),
                     arg("memory_alignment", cuda::kMemoryAlignment),
                     arg("workspace_step", workspace_step), arg("packed_step", packed_step),
                     arg("can_fault", can_fault(generated)), arg("runtime", runtime),
                     arg("tables", tables), arg("launches", launches), arg("wrappers", wrappers));
}

}  // namespace kiln::exporting
