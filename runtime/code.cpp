#include "runtime/code.h"

#include "runtime/sizes.h"
#include "support/fail.h"

namespace kiln::runtime {

void report_fault(const ir::Program& program, std::int64_t fault,
                  std::optional<std::span<const std::int64_t>> sizes) {
  expect(fault > 0 && fault <= std::ssize(program.tensors), "a fault in no tensor");
  const int tensor = static_cast<int>(fault) - 1;
  fail(ErrorCode::out_of_bounds, "a position that the kernel computed is outside {}{}",
       program.tensors[tensor].name,
       sizes ? ", of shape " + to_string(shape_of(program, tensor, *sizes)) : "");
}

}  // namespace kiln::runtime
