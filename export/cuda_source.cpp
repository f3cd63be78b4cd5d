#include "export/cuda_source.h"

#include <algorithm>
#include <sstream>

#include "export/cuda_repeats.h"
#include "export/description.h"
#include "export/embedded.h"
#include "export/held_values.h"
#include "ir/algebra/build.h"
#include "ir/held_values.h"
#include "ir/loops.h"
#include "runtime/arguments.h"
#include "support/build_id.h"
#include "support/fail.h"

namespace kiln::exporting {
namespace {

// The numbers are the kernel's name, Kiln's version and the GPU's capability.
constexpr std::string_view kFile =
    R"(// {0}: a kernel that Kiln {1} exported. {0}.h describes its functions.
// Build it with nvcc -std=c++17 -arch=sm_{2} --fmad=false, and never with --use_fast_math.
{advice}#include <cuda_runtime.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cstdint>

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < {2}0
#error "{0} was exported for sm_{2}: build it with -arch=sm_{2} or a later one"
#endif

// The kernels and the runtime each have types and helpers that not every program uses.
#pragma nv_diag_suppress 177

{kernels}extern "C" {{

{types}
{message}
__attribute__((weak)) cudaMemPool_t kiln_gpu_pools_1[64];

}}  // extern "C"

namespace kiln_{0}_host {{

static const int64_t kArrayAlignment = {array_alignment};
static const int64_t kMemoryAlignment = {memory_alignment};
static const bool kCanFault = {can_fault};
static const bool kHasUntil = {has_until};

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

// Only sm_90a has the instructions of a kernel with maps, and nvcc compiles a file once for the
// host and once for each architecture. The others get a placeholder with the same parameters, which
// the launcher knows by its bound of one thread.
std::string with_placeholders(const cuda::Generated& generated) {
  std::string source = generated.source;
  for (const auto* launches : {&generated.binding, &generated.call}) {
    for (const cuda::Launch& launch : *launches) {
      if (launch.maps.empty()) continue;
      const std::size_t name = source.find(launch.function + "(");
      const std::size_t start = source.rfind("extern \"C\"", name);
      const std::size_t body = source.find(" {\n", name);
      const std::size_t end = source.find("\n}\n", name);
      expect(start < name && body < end && end != std::string::npos, "a kernel has no definition");
      source.insert(end + 2, fmt::format("\n#else\n__global__ void __launch_bounds__(1) {} {{\n"
                                         "  __trap();\n}}\n#endif",
                                         source.substr(name, body - name)));
      source.insert(start, "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n");
    }
  }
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

// Where a parameter's value lies.
std::string place_of(const cuda::Parameter& parameter, const cuda::Launch& launch,
                     ir::Formulas& formulas) {
  using Kind = cuda::Parameter::Kind;
  switch (parameter.kind) {
    case Kind::argument: return fmt::format("call->pointers[{}]", parameter.number);
    case Kind::size: return fmt::format("call->sizes[{}]", parameter.number);
    case Kind::workspace: return "addresses->workspace";
    case Kind::constants: return fmt::format("constants[{}]", parameter.number);
    case Kind::fault: return "addresses->fault";
    case Kind::by_value: return "addresses->by_value";
    case Kind::map: return fmt::format("maps_of_{}[{}]", launch.function, parameter.number);
    case Kind::formula:
      return fmt::format("call->values[{}]", formulas.step(launch.formulas[parameter.number]));
    case Kind::stride: break;
  }
  internal_error("an exported kernel has a parameter that its launcher cannot give");
}

// The `if` that makes a launch's maps, and holds if it can run.
std::string condition_of(const cuda::Launch& launch, ir::Formulas& formulas) {
  std::string text =
      fmt::format("  device::TensorMap maps_of_{0}[{1}];\n  if (is_built_for_hopper(device::{0})",
                  launch.function, launch.maps.size());
  for (int number = 0; const cuda::TensorMap& map : launch.maps) {
    std::string dimensions;
    for (const auto& [extent, stride, box] : map.dimensions) {
      const std::int64_t extent_step = formulas.step(extent);
      dimensions += fmt::format("{}{{{}, {}, {}}}", dimensions.empty() ? "" : ", ", extent_step,
                                formulas.step(stride), box);
    }
    text +=
        fmt::format(" &&\n      make_map(call, &{}, {}, {}, {{{}}})",
                    place_of({cuda::Parameter::Kind::map, number++}, launch, formulas),
                    place_of(map.memory, launch, formulas), formulas.step(map.offset), dimensions);
  }
  return text + ")";
}

// The constant buffers lie one after another. Gives where each starts, and then where the last
// ends.
std::vector<std::int64_t> steps_of_constants(const cuda::Generated& generated,
                                             ir::Formulas& formulas) {
  ir::Expr offset = ir::integer(0);
  std::vector<std::int64_t> steps = {formulas.step(offset)};
  for (const ir::Expr& bytes : generated.constant_bytes) {
    offset = offset + ceil_div(bytes, cuda::kMemoryAlignment) * cuda::kMemoryAlignment;
    steps.push_back(formulas.step(offset));
  }
  return steps;
}

// A function that does what `launches` says.
std::string function_of(std::string_view name, std::span<const std::int64_t> constants,
                        const std::string& launches) {
  std::string text = fmt::format(
      "static kiln_status {}(const Call* call, Addresses* addresses) {{\n  (void)call, "
      "(void)addresses;\n",
      name);
  if (constants.size() > 1) {
    text += "  void* constants[] = {\n";
    for (const std::int64_t step : constants.first(constants.size() - 1))
      text += fmt::format("      (char*)addresses->constants + call->values[{}],\n", step);
    text += "  };\n  (void)constants;\n";
  }
  return text + launches + "  return KILN_OK;\n}\n\n";
}

std::string launches_of(std::span<const cuda::Launch> launches, const ir::Program& program,
                        ir::Formulas& formulas) {
  std::string text;
  for (int number = 0; const cuda::Launch& launch : launches) {
    // The rounds of a sort launch one function several times.
    const std::string label = fmt::format("{}_{}", launch.function, number++);
    const bool is_branch = !launch.maps.empty() || launch.is_fallback;
    if (is_branch)
      text += (launch.is_fallback ? "  } else" : condition_of(launch, formulas)) + " {\n";
    std::string parameters;
    for (const cuda::Parameter& parameter : launch.parameters) {
      if (parameter.kind != cuda::Parameter::Kind::formula ||
          !uses_counter(launch.formulas[parameter.number], program)) {
        parameters += fmt::format("&{}, ", place_of(parameter, launch, formulas));
        continue;
      }
      const std::string name = fmt::format("formula{}_of_{}", parameter.number, label);
      text += fmt::format("{}int64_t {} = {};\n", is_branch ? "    " : "  ", name,
                          value_in_loop(launch.formulas[parameter.number], program, formulas));
      parameters += fmt::format("&{}, ", name);
    }
    text += fmt::format(
        "{5}void* for_{6}[] = {{{1}NULL}};\n{5}KILN_TRY(launch(call, device::{0}, {2}, {3}, {4}, "
        "for_{6}));\n",
        launch.function, parameters, formulas.step(launch.blocks), launch.threads,
        launch.shared_bytes, is_branch ? "    " : "  ", label);
    if (launch.is_fallback) text += "  }\n";
  }
  return text;
}

// The kernels of each version, and its launchers, have a namespace of their own.
std::string namespace_of(const Interface& interface, std::span<const GpuVersion> versions,
                         std::size_t number) {
  return fmt::format("kiln_{}_device{}", interface.name,
                     number + 1 == versions.size() ? "" : fmt::format("::variant{}", number));
}

std::string condition_of(std::span<const planner::SizeClass> classes) {
  std::string text = "true";
  for (int n = 0; const auto& [least, most, multiple] : classes) {
    text += fmt::format(" &&\n      is_in_class(call->sizes[{}], {}, {}, {})", n++, least, most,
                        multiple);
  }
  return text;
}

// The launchers of every version, and version_for(), which export/runtime/cuda.cuh declares.
std::string launchers_of(const Interface& interface, std::span<const GpuVersion> versions,
                         ir::Formulas& formulas) {
  std::string text;
  std::string choice;
  for (std::size_t n = 0; n < versions.size(); ++n) {
    const cuda::Generated& generated = versions[n].generated;
    text += fmt::format("namespace version{} {{\n\nnamespace device = {};\n\n", n,
                        namespace_of(interface, versions, n));
    const std::vector<std::int64_t> constants = steps_of_constants(generated, formulas);
    const tile::Module& module = *versions[n].module;
    text += function_of("launch_binding", constants,
                        launches_of(generated.binding, *module.program, formulas));
    text += function_of("launch_call", constants,
                        with_repeats(generated, module, formulas, [&](int first, int end) {
                          return launches_of(std::span(generated.call).subspan(first, end - first),
                                             *module.program, formulas);
                        }));
    const std::int64_t workspace_step = formulas.step(generated.workspace_bytes);
    text += fmt::format(
        "static const Version kVersion = {{{}, {}, {}, launch_binding, launch_call}};\n\n"
        "}}  // namespace version{}\n\n",
        workspace_step, formulas.step(generated.binding_bytes), constants.back(), n);
    if (n + 1 < versions.size())
      choice += fmt::format("  if ({})\n  ", condition_of(versions[n].classes));
    choice += fmt::format("  return version{}::kVersion;\n", n);
  }
  return fmt::format(
      "{}static const Version& version_for(const Call* call) {{\n  (void)call;\n{}}}\n\n", text,
      choice);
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
  std::string callee = fmt::format("kiln_{}_host::{}", interface.name, function.runtime_function());
  if (function.job == Function::Job::bind && ir::holds_values(*interface.problem.program)) {
    callee = fmt::format("kiln_{}_host::bind_with_values", interface.name);
    passed.insert(0, fmt::format("kiln_{}_host::kHeldValues, ", interface.name));
  }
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

bool can_fault(std::span<const GpuVersion> versions) {
  const auto has_flag = [](const cuda::Launch& launch) {
    return std::ranges::count(launch.parameters, cuda::Parameter::Kind::fault,
                              &cuda::Parameter::kind) != 0;
  };
  return std::ranges::any_of(versions, [&](const GpuVersion& version) {
    return std::ranges::any_of(version.generated.binding, has_flag) ||
           std::ranges::any_of(version.generated.call, has_flag);
  });
}

bool has_until(std::span<const GpuVersion> versions) {
  bool found = false;
  ir::for_each_repeat(versions.front().generated.repeats,
                      [&](const ir::Repeat& repeat) { found |= repeat.until >= 0; });
  return found;
}

bool uses_maps(std::span<const GpuVersion> versions) {
  return std::ranges::any_of(versions, &cuda::Generated::uses_maps, &GpuVersion::generated);
}

std::string cuda_source(const Interface& interface, std::span<const GpuVersion> versions,
                        int capability) {
  std::string kernels;
  for (std::size_t n = 0; n < versions.size(); ++n) {
    kernels += fmt::format("namespace {0} {{\n\n{1}\n}}  // namespace {0}\n\n",
                           namespace_of(interface, versions, n),
                           without_c_linkage(with_placeholders(versions[n].generated)));
  }
  ir::Formulas formulas(interface.problem.fixed);
  const std::string launches = launchers_of(interface, versions, formulas);
  const Description description = describe(interface, std::move(formulas));
  std::string tables;
  for (const Record& record : description.records) tables += as_c(record);

  std::string runtime;
  for (const char* file :
       {"ir/size_checks.h", "runtime/freestanding/call_checks.h", "export/runtime/description.h",
        "export/runtime/checks.h", "export/runtime/calls.h", "export/runtime/cuda.cuh"}) {
    runtime += pasted(file);
  }
  if (const ir::Program& program = *interface.problem.program; holds_values(program)) {
    runtime += pasted("export/runtime/values.cuh");
    tables += held_values_as_c(program);
  }
  if (!versions.front().generated.repeats.empty()) runtime += pasted("export/runtime/loops.cuh");
  std::string advice;
  if (uses_maps(versions)) {
    runtime += pasted("codegen/cuda/tma_rules.h") + pasted("export/runtime/hopper.cuh");
    advice = "// With -arch=sm_90a, its products use TMA and wgmma.\n";
  }
  std::string wrappers;
  if (interface.has_constants) wrappers = fmt::format("\nstruct {}_constants;\n", interface.name);
  for (const Function& function : interface.functions)
    wrappers += wrapper_of(function, interface, description.step_count);

  using fmt::arg;
  return fmt::format(
      fmt::runtime(kFile), interface.name, version(), capability, arg("advice", advice),
      arg("kernels", kernels), arg("types", runtime_file("export/runtime/types.h")),
      arg("message", runtime_file("export/runtime/message.h")),
      arg("array_alignment", cuda::kArgumentAlignment),
      arg("memory_alignment", cuda::kMemoryAlignment), arg("can_fault", can_fault(versions)),
      arg("has_until", has_until(versions)), arg("runtime", runtime), arg("tables", tables),
      arg("launches", launches), arg("wrappers", wrappers));
}

}  // namespace kiln::exporting
