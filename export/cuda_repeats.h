// The loops round the launches of a .cu file, as C++ for the host.
#pragma once

#include <functional>
#include <string>

#include "codegen/cuda/generate.h"
#include "ir/formulas.h"
#include "tile/ir.h"

namespace kiln::exporting {

/// The value of arithmetic on sizes, which may use the counters of `program`'s loops, in a function
/// whose body with_repeats() has written.
std::string value_in_loop(const ir::Expr& formula, const ir::Program& program,
                          ir::Formulas& formulas);

/// The statements of a function that has `call` and `addresses`. `launches(first, end)` gives those
/// of a run of `generated.call`. They find the buffers that the loops move, and the counters, after
/// the caller's in `call`.
std::string with_repeats(const cuda::Generated& generated, const tile::Module& module,
                         ir::Formulas& formulas,
                         const std::function<std::string(int, int)>& launches);

}  // namespace kiln::exporting
