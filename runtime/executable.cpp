#include "runtime/executable.h"

#include <algorithm>

#include "runtime/arguments.h"
#include "runtime/freestanding/call_checks.h"
#include "support/fail.h"

namespace kiln::runtime {
namespace {

std::size_t checked(std::int64_t bytes, const ir::Program& program,
                    std::span<const std::int64_t> sizes) {
  if (!kiln_is_workspace_size(bytes)) {
    fail(ErrorCode::resource, "the kernel needs more workspace than the limit of {} TiB with {}",
         KILN_MAX_WORKSPACE_BYTES >> 40, to_text(named_sizes(program, sizes)));
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

std::size_t Executable::workspace_bytes(std::span<const std::int64_t> sizes, int threads) const {
  return checked(count_workspace(sizes, threads), program(), sizes);
}

std::size_t Executable::binding_bytes(std::span<const std::int64_t> sizes, int threads) const {
  return checked(count_binding(sizes, threads), program(), sizes);
}

std::vector<std::size_t> Executable::constant_bytes(std::span<const std::int64_t> sizes) const {
  std::vector<std::size_t> each;
  for (const std::int64_t bytes : count_constants(sizes))
    each.push_back(checked(bytes, program(), sizes));
  return each;
}

CodeLauncher::CodeLauncher(const Executable& executable, LaunchConfig config)
    : config_(std::move(config)),
      packs_(config_.phases != Phases::compute &&
             !input_arguments(executable.program(), Inputs::constant).empty()),
      computes_(config_.phases != Phases::pack),
      code_(&executable) {
  // Packing is over before computing begins, so both use the start of the workspace.
  WorkspaceLayout workspace(executable.memory_alignment);
  const bool is_half = !config_.constants && config_.phases != Phases::pack_and_compute;
  workspace.reserve(std::max(
      computes_ || is_half ? executable.workspace_bytes(config_.sizes, config_.threads) : 0,
      packs_ || is_half ? executable.binding_bytes(config_.sizes, config_.threads) : 0));
  if (config_.constants) {
    for (const std::shared_ptr<void>& constant : *config_.constants)
      constants_.push_back(constant.get());
  } else {
    for (const std::size_t bytes : executable.constant_bytes(config_.sizes))
      constants_at_.push_back(workspace.reserve(bytes));
    constants_.resize(constants_at_.size());
  }
  workspace_bytes_ = workspace.bytes();
}

Launcher::Halves CodeLauncher::split() const {
  if (!packs_ || !computes_) return {};
  const auto half = [&](Phases phases) {
    LaunchConfig config = config_;
    config.phases = phases;
    return code_->launcher(std::move(config));
  };
  return {half(Phases::pack), half(Phases::compute)};
}

SizeSolver compiled_sizes(const Signature& signature) {
  SizeSolver solver(signature.program());
  solver.give(signature.problem.fixed, "as the kernel was compiled");
  return solver;
}

void report_fault(const ir::Program& program, std::int64_t fault,
                  std::optional<std::span<const std::int64_t>> sizes) {
  expect(fault > 0 && fault <= std::ssize(program.tensors), "a fault in no tensor");
  const int tensor = static_cast<int>(fault) - 1;
  fail(ErrorCode::out_of_bounds, "a position that the kernel computed is outside {}{}",
       program.tensors[tensor].name,
       sizes ? ", of shape " + to_string(shape_of(program, tensor, *sizes)) : "");
}

}  // namespace kiln::runtime
