// Choosing the order of the dimensions of a program's intermediate tensors.
//
// A product with a filter runs best with its vectors along the filter's own free indices, and its
// neighbours then want the same dimensions innermost: the *channels*. So each such product marks
// its channels, the marks spread to all tensors that correspond, and each connected set of tensors
// whose channels are not last is turned if a cost model says that it gains.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "ir/program.h"
#include "targets/machine.h"

namespace kiln::parts {

/// The same computation, with the same numbers and names for everything. Arguments, scatters and
/// the tensors in `kept` stay as they are written. Gives `program` itself if nothing gains.
std::shared_ptr<const ir::Program> choose_layouts(std::shared_ptr<const ir::Program> program,
                                                  std::span<const std::int64_t> typical,
                                                  const targets::Machine& machine,
                                                  std::span<const int> kept = {});

}  // namespace kiln::parts
