#include "jit/compile.h"

#include <atomic>
#include <chrono>

#include "jit/misses.h"
#include "jit/parts.h"
#include "jit/records.h"
#include "jit/request.h"
#include "jit/self_test/guard.h"
#include "jit/variants.h"
#include "runtime/executable.h"
#include "runtime/registry.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/stack.h"
#include "tile/lower.h"

namespace kiln {
namespace jit {
namespace {

std::atomic<std::int64_t> compiles = 0;

std::function<Schedule()> schedule_of(const planner::Plan& plan) {
  return [schedule = schedules::schedule_from(plan.named)] { return schedule; };
}

Compiled load(const planner::Problem& problem, std::string_view object, Device device,
              const Provenance& provenance) {
  return {runtime::runtime_of(device).load(device, problem, object), provenance};
}

std::optional<Compiled> load_found(const StoredCode& code) {
  const Candidate& candidate = code.candidate;
  const Request& request = candidate.request;
  const Device device = request.target.require_runnable();
  const auto schedule = [candidate] {
    const std::optional<planner::Plan> plan = candidate.plan();
    if (!plan) internal_error("the cache has code for a schedule that cannot be planned");
    return schedules::schedule_from(plan->named);
  };
  try {
    Compiled compiled =
        load(request.problem, code.object, device, {schedule, candidate.origin, true});
    // Code that reads another's packing need not have the candidate's own schedule.
    if (candidate.packer.empty()) dump("schedule", [&] { return to_string(schedule()); });
    return compiled;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::resource) throw;
    warn(fmt::format("the cache's code for {} cannot be loaded: {}", label_of(request.problem),
                     error.what()));
    return std::nullopt;
  }
}

codegen::ObjectCode emit(const planner::Plan& plan, const tile::Module& module,
                         const codegen::Backend& backend) {
  dump("schedule", [&] { return schedules::to_text(plan.named); });
  dump("loops", [&] { return tile::to_text(module); });
  codegen::ObjectCode object = backend.emit(module);
  count_compile();
  return object;
}

Compiled compile_and_store(const Candidate& candidate, const planner::Plan& plan,
                           const tile::Module& module, Device device) {
  const Request& request = candidate.request;
  if (request.strict) {
    fail(ErrorCode::cache, "the strict cache {} has no code for {}: {}",
         request.store.value().path(), label_of(request.problem), why_no_code(candidate));
  }
  const codegen::ObjectCode object = emit(plan, module, *request.target.backend);
  Compiled compiled = load(request.problem, object, device, {schedule_of(plan), candidate.origin});
  if (request.store) request.store->put_binary(candidate.key(), label_of(request.problem), object);
  return compiled;
}

Compiled with_variants(Compiled general, const Candidate& candidate,
                       const std::vector<cache::Tuning>& winners) {
  const auto family = std::make_shared<const Family>(candidate, winners);
  general.variants = std::make_shared<const Variants>(general.executable, family,
                                                      family->general_key(), candidate);
  general.provenance.schedule = [family, own = std::move(general.provenance.schedule)] {
    const std::vector<std::int64_t>& typical = family->general().problem.typical;
    const auto key = family->key_of_call(family->general_key(), typical, 0, false);
    const std::optional<planner::Plan> plan = key ? family->plan(*key) : std::nullopt;
    return plan ? schedules::schedule_from(plan->named) : own();
  };
  return general;
}

Kernel kernel_for(const Request& request) {
  const std::optional<PartedRequest> parted = cut_unless_tuned_whole(request);
  if (!parted) return kernel_of(compile_whole(request));
  log_step(fmt::format("cut {} into {} steps, of {} distinct parts", label_of(request.problem),
                       parted->partition.steps.size(), parted->parts.size()));
  return link(*parted, compile_parts(*parted));
}

}  // namespace

// The general code is that of the first candidate that has a plan.
Compiled compile_whole(const Request& request) {
  const std::vector<cache::Tuning> winners = winners_of(request);
  for (const Candidate& candidate : candidates_for(request, winners)) {
    std::optional<Compiled> general = load_or_compile(candidate);
    if (!general) continue;
    if (!may_have_variants(request)) return std::move(*general);
    return with_variants(std::move(*general), candidate, winners);
  }
  internal_error("a partial schedule has no plan");
}

codegen::ObjectCode object_code(const planner::Plan& plan, const codegen::Backend& backend) {
  return emit(plan, *tile::lower(plan), backend);
}

Kernel load_kernel(const planner::Problem& problem, std::string_view object, Device device,
                   const Provenance& provenance) {
  return kernel_of(load(problem, object, device, provenance));
}

Kernel build_kernel(const planner::Problem& problem, const planner::Plan& plan,
                    const codegen::Backend& backend, Device device) {
  return load_kernel(problem, object_code(plan, backend), device, {schedule_of(plan)});
}

std::optional<Compiled> load_stored(const Candidate& candidate) {
  const std::optional<StoredCode> code = find_code(candidate);
  return code ? load_found(*code) : std::nullopt;
}

std::optional<Compiled> load_or_compile(const Candidate& candidate) {
  const Device device = candidate.request.target.require_runnable();
  if (std::optional<Compiled> stored = load_stored(candidate)) return stored;
  const std::optional<planner::Plan> plan = candidate.plan();
  if (!plan) return std::nullopt;
  const auto module = tile::lower(*plan);
  if (is_refused(candidate.request, *module)) return load_or_compile(without_warpgroups(candidate));
  return compile_and_store(candidate, *plan, *module, device);
}

Compiled load_or_compile(const Candidate& candidate, const planner::Plan& plan,
                         const tile::Module& module) {
  const Device device = candidate.request.target.require_runnable();
  if (std::optional<Compiled> stored = load_stored(candidate)) return std::move(*stored);
  return compile_and_store(candidate, plan, module, device);
}

std::optional<Compiled> load_or_compile_as(const Candidate& candidate, const Candidate* twin,
                                           const planner::Plan& plan, const tile::Module& module) {
  const Request& request = candidate.request;
  const std::optional<StoredCode> code = twin != nullptr ? find_code(*twin) : std::nullopt;
  // Code that was stored for want of warpgroups has another plan.
  const bool is_same = code && code->candidate.key() == twin->key();
  if (std::optional<Compiled> stored = is_same ? load_found(*code) : std::nullopt) {
    request.store.value().put_binary(candidate.key(), label_of(request.problem), code->object);
    return stored;
  }
  if (request.strict) return std::nullopt;
  return compile_and_store(candidate, plan, module, request.target.require_runnable());
}

std::int64_t compile_count() { return compiles; }

void count_compile() { ++compiles; }

}  // namespace jit

Kernel compile(const Program& program, Device device, const CompileOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const jit::Request request =
      with_large_stack([&] { return jit::make_request(program, device, options); });
  Kernel kernel = with_large_stack([&] { return jit::kernel_for(request); });
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  log_step(fmt::format("{} {} with the {} schedule in {:.1f} ms",
                       kernel.from_cache() ? "loaded" : "compiled", jit::label_of(request.problem),
                       to_string(kernel.origin()), time.count()));
  return kernel;
}

}  // namespace kiln
