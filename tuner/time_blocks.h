// The knob that lies outside all parts: how many steps of a loop make one block. Each value gives
// other parts, so it gets a short search of its own, and the best gets the rest of the budget.
#pragma once

#include <kiln/tune.h>

#include <functional>

#include "jit/request.h"

namespace kiln::tuner {

/// `tune_parts` searches the parts that its options' schedule gives the program of `request`.
TuneResult tune_time_blocks(const jit::Request& request, const TuneOptions& options,
                            const std::function<TuneResult(const TuneOptions&)>& tune_parts);

}  // namespace kiln::tuner
