#include "runtime/executable.h"

#include "codegen/llvm/abi.h"
#include "runtime/cpu/host_code.h"
#include "runtime/cuda/code.h"
#include "support/fail.h"

namespace kiln::runtime {
namespace {

std::size_t checked(std::int64_t bytes, const ir::Program& program,
                    std::span<const std::int64_t> sizes) {
  if (bytes < 0) {
    fail(ErrorCode::resource, "the kernel needs more workspace than the limit of {} TiB with {}",
         cpu::kMaxWorkspaceBytes >> 40, to_text(named_sizes(program, sizes)));
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

std::size_t Executable::workspace_bytes(std::span<const std::int64_t> sizes, int threads) const {
  return checked(code->workspace_bytes(sizes, threads), program(), sizes);
}

std::size_t Executable::constant_bytes(std::span<const std::int64_t> sizes, int threads) const {
  return checked(code->constant_bytes(sizes, threads), program(), sizes);
}

Executable load_executable(const planner::Problem& problem, std::string_view object, Device device,
                           const jit::Provenance& provenance) {
  return {problem, provenance,
          device == Device::cpu()
              ? load_host_code(problem.program, object)
              : cuda::load_code(device.ordinal(), problem.program, cuda::unpack(object))};
}

SizeSolver compiled_sizes(const Executable& executable) {
  SizeSolver solver(executable.program());
  solver.give(executable.problem.fixed, "as the kernel was compiled");
  return solver;
}

}  // namespace kiln::runtime
