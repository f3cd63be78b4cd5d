#include "jit/compile.h"

#include <atomic>
#include <chrono>

#include "jit/cpu/generate.h"
#include "jit/cuda/object.h"
#include "jit/executable.h"
#include "jit/records.h"
#include "jit/request.h"
#include "support/fail.h"
#include "support/log.h"

namespace kiln {
namespace jit {
namespace {

std::atomic<std::int64_t> compiles = 0;

}  // namespace

std::string object_code(const schedules::Plan& plan, const Target& target) {
  dump("schedule", [&] { return schedules::to_text(plan.named); });
  const auto module = schedules::lower(plan);
  dump("loops", [&] { return schedules::to_text(*module); });
  const auto* gpu = std::get_if<cuda::Target>(&target);
  std::string object = gpu != nullptr ? cuda::pack(cuda::build_object(*module, gpu->gpu))
                                      : cpu::generate(*module, std::get<cpu::Target>(target));
  count_compile();
  return object;
}

Kernel load_kernel(const schedules::Problem& problem, std::string_view object, Device device,
                   const Provenance& provenance) {
  return kernel_of(load_executable(problem, object, device, provenance));
}

Kernel build_kernel(const schedules::Problem& problem, const schedules::Plan& plan,
                    const Target& target) {
  const Device device = require_runnable(target);
  return load_kernel(problem, object_code(plan, target), device,
                     {schedules::schedule_from(plan.named)});
}

Executable obtain_executable(const Request& request, const Selection& selection) {
  const Device device = require_runnable(request.target);
  const std::string key = binary_key(request, selection.plan);
  Provenance provenance{schedules::schedule_from(selection.plan.named), selection.origin};

  if (const auto object = request.store ? request.store->find_binary(key) : std::nullopt) {
    try {
      provenance.from_cache = true;
      Executable executable = load_executable(request.problem, *object, device, provenance);
      dump("schedule", [&] { return to_string(provenance.schedule); });
      return executable;
    } catch (const Error& error) {
      warn(fmt::format("the cache's code for {} cannot be loaded: {}", label_of(request.problem),
                       error.what()));
    }
  }

  const std::string object = object_code(selection.plan, request.target);
  provenance.from_cache = false;
  Executable executable = load_executable(request.problem, object, device, provenance);
  if (request.store) request.store->put_binary(key, object);
  return executable;
}

std::int64_t compile_count() { return compiles; }

void count_compile() { ++compiles; }

}  // namespace jit

Kernel compile(const Program& program, Device device, const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  jit::Request request = jit::make_request(program, device, options);
  const std::vector<cache::Tuning> winners = jit::winners_of(request);
  const jit::Selection selection = jit::select_plan(request, winners);
  jit::Executable executable = jit::obtain_executable(request, selection);
  for (const jit::Alternative& other : jit::select_alternatives(request, selection, winners)) {
    executable.alternatives.push_back(jit::obtain_executable(other.request, other.selection));
    log_step(
        fmt::format("calls near {} will use its winner", jit::label_of(other.request.problem)));
  }
  Kernel kernel = jit::kernel_of(std::move(executable));
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  log_step(fmt::format("{} {} with the {} schedule in {:.1f} ms",
                       kernel.from_cache() ? "loaded" : "compiled", jit::label_of(request.problem),
                       to_string(kernel.origin()), time.count()));
  return kernel;
}

}  // namespace kiln
