// A guarded product on tensor cores, which take no guard. See graph/guarded_products.h.
#pragma once

#include "codegen/cuda/emit/fragments.h"

namespace kiln::cuda::codegen {

/// One pass of the product. The guard changes nothing where the factors are finite. A term with one
/// that is not is added to `sums` by itself, if its guard holds, and `multiply` then takes a zero
/// for it. So the other results have the same bits whatever the masked terms are.
void emit_guarded_steps(ThreadTile& thread, std::span<const Point> points,
                        std::span<const Variable> sums,
                        const std::function<void(Elements)>& multiply);

}  // namespace kiln::cuda::codegen
