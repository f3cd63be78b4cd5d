// Lets the runtime link until jit/cuda/codegen/ defines these, whose definitions then win.
#include "jit/cuda/codegen/generate.h"
#include "support/fail.h"

namespace kiln::cuda {

[[gnu::weak]] Generated generate(const tile::Module&, const schedules::Gpu&) {
  fail(ErrorCode::device, "this build has no CUDA generator");
}

[[gnu::weak]] std::int64_t count(const ir::Expr& formula, std::span<const std::int64_t> sizes) {
  return formula->op == ir::Op::size ? sizes[formula->value] : ir::as_integer(formula).value();
}

}  // namespace kiln::cuda
