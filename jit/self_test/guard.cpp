#include "jit/self_test/guard.h"

#include <algorithm>
#include <variant>

#include "codegen/cuda/backend.h"
#include "codegen/cuda/object.h"
#include "jit/self_test/verdicts.h"
#include "planner/scheduled_graph.h"
#include "targets/matrix_instructions.h"
#include "tile/ir.h"

namespace kiln::jit {
namespace {

using Family = targets::MatrixInstruction::Family;
using Result = Verdict::Result;

bool has_warpgroups(const Request& request) {
  const targets::Machine& machine = request.problem.machine;
  return machine.gpu && std::ranges::any_of(targets::matrix_instructions(), [&](const auto& row) {
           return row.family == Family::wgmma && is_available(row, machine);
         });
}

// `needs_test` is asked only if there is no verdict. Without a test, the request passes.
Result result_for(const Request& request, const std::function<bool()>& needs_test) {
  if (!has_warpgroups(request)) return Result::passed;
  if (const std::optional<bool> setting = wgmma_setting())
    return *setting ? Result::passed : Result::failed;
  if (!request.target.runs_here()) return Result::passed;
  const Device device = request.target.device;
  if (const auto known = known_verdict(device, request.store)) return known->result;
  return needs_test() ? verdict_for(device, request.store).result : Result::passed;
}

bool asks_for_wgmma(const tile::Module& module) {
  bool asks = false;
  for (const tile::Block* block : {&module.prepare, &module.run}) {
    tile::for_each_statement(*block, [&](const tile::Statement& statement) {
      const auto* compute = std::get_if<tile::Compute>(&statement);
      asks |=
          compute != nullptr && compute->contraction && compute->contraction->is_on(Family::wgmma);
    });
  }
  return asks;
}

}  // namespace

runtime::Target without_warpgroups(runtime::Target target) {
  targets::Gpu gpu = target.backend->machine(1).gpu.value();
  gpu.warpgroups = false;
  target.backend = std::make_shared<codegen::CudaBackend>(gpu);
  return target;
}

Request without_warpgroups(Request request) {
  request.target = without_warpgroups(std::move(request.target));
  request.problem.machine.gpu.value().warpgroups = false;
  return request;
}

Candidate without_warpgroups(Candidate candidate) {
  candidate.request = without_warpgroups(std::move(candidate.request));
  return candidate;
}

bool is_turned_off(const Request& request) {
  return has_warpgroups(request) && wgmma_setting() == false;
}

bool is_refused(const Request& request) {
  return result_for(request, [] { return false; }) != Result::passed;
}

bool is_refused(const Request& request, const tile::Module& module) {
  // A strict request compiles nothing, whatever the verdict.
  const auto uses_warpgroups = [&] {
    return !request.strict && asks_for_wgmma(module) &&
           cuda::uses_maps(module, request.problem.machine.gpu.value());
  };
  return result_for(request, uses_warpgroups) != Result::passed;
}

bool is_search_refused(const Request& request) {
  const auto suits_wgmma = [](const planner::LoopNest& nest) {
    return nest.tensorization &&
           counterpart(*nest.tensorization->instruction, Family::wgmma) != nullptr;
  };
  const auto has_product = [&] {
    const planner::Plan plan = planner::plan(request.problem, request.partial);
    return std::ranges::any_of(plan.scheduled->nests, suits_wgmma);
  };
  return result_for(request, has_product) != Result::passed;
}

std::optional<StoredCode> find_code(const Candidate& candidate, bool may_test) {
  const Request& request = candidate.request;
  if (!request.store) return std::nullopt;
  const auto find = [&](const Candidate& wanted) -> std::optional<StoredCode> {
    std::optional<std::string> object = request.store->find_binary(wanted.key());
    if (!object) return std::nullopt;
    return StoredCode{wanted, std::move(*object)};
  };
  std::optional<StoredCode> code = find(candidate);
  if (!has_warpgroups(request)) return code;
  if (code && !cuda::unpack(code->object).generated.uses_maps()) return code;

  const Result result = result_for(request, [&] { return code && may_test; });
  // A strict cache may have been filled by a process that got no verdict.
  if (result == Result::passed && (code || !request.strict)) return code;
  if (std::optional<StoredCode> plain = find(without_warpgroups(candidate))) return plain;
  // It has no other way to run, and was stored only because the GPU that filled the cache passed.
  return request.strict && result == Result::unknown ? code : std::nullopt;
}

}  // namespace kiln::jit
