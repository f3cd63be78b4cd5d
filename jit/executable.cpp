#include "jit/executable.h"

#include "support/fail.h"

namespace kiln::jit {

Executable load_executable(const schedules::Problem& problem, std::string_view object,
                           const Provenance& provenance) {
  const auto code = std::make_shared<const cpu::LoadedObject>(object);
  const EntryPoints entries{
      .workspace_bytes = reinterpret_cast<ByteCount>(code->symbol(kWorkspaceBytesSymbol)),
      .constant_bytes = reinterpret_cast<ByteCount>(code->symbol(kConstantBytesSymbol)),
      .prepare = reinterpret_cast<Entry>(code->symbol(kPrepareSymbol)),
      .run = reinterpret_cast<Entry>(code->symbol(kRunSymbol)),
  };
  return {problem, provenance, entries, code};
}

std::size_t count_bytes(const Executable& executable, ByteCount count,
                        std::span<const std::int64_t> sizes, int threads) {
  const Context context{.sizes = sizes.data(), .threads = threads};
  const std::int64_t bytes = count(&context);
  if (bytes < 0) {
    fail(ErrorCode::resource, "the kernel needs more memory than can be addressed with {}",
         to_text(named_sizes(executable.program(), sizes)));
  }
  return static_cast<std::size_t>(bytes);
}

SizeSolver compiled_sizes(const Executable& executable) {
  SizeSolver solver(executable.program());
  solver.give(executable.problem.fixed, "as the kernel was compiled");
  return solver;
}

void report_fault(const ir::Program& program, const Context& context) {
  expect(context.fault > 0 && context.fault <= std::ssize(program.tensors), "a fault in no tensor");
  const int tensor = static_cast<int>(context.fault) - 1;
  fail(ErrorCode::out_of_bounds, "a position that the kernel computed is outside {}, of shape {}",
       program.tensors[tensor].name,
       to_string(shape_of(program, tensor, {context.sizes, program.sizes.size()})));
}

}  // namespace kiln::jit
