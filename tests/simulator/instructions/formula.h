// Arithmetic on whole warps, and how poison passes through it.
#pragma once

#include "tests/simulator/machine/program.h"

namespace simulator {

using Inputs = std::array<const Lanes*, 4>;

// It is applied to idle lanes too, so no input may make it trap. The result is cut to the width of
// the register that receives it.
using Formula = std::function<void(Lanes& result, const Inputs& inputs)>;

// A formula from a function of one lane's words.
template <class Function>
Formula lanewise(Function function) {
  return [function](Lanes& result, const Inputs& inputs) {
    const Function f = function;
    const Lanes &a = *inputs[0], &b = *inputs[1], &c = *inputs[2], &d = *inputs[3];
#pragma GCC ivdep
    for (int i = 0; i < kWarpSize; ++i) {
      if constexpr (std::is_invocable_v<Function, Word>) {
        result[i] = f(a[i]);
      } else if constexpr (std::is_invocable_v<Function, Word, Word>) {
        result[i] = f(a[i], b[i]);
      } else if constexpr (std::is_invocable_v<Function, Word, Word, Word>) {
        result[i] = f(a[i], b[i], c[i]);
      } else {
        result[i] = f(a[i], b[i], c[i], d[i]);
      }
    }
  };
}

// Runs a formula on changed inputs, and changes its result.
template <class Before, class After>
Formula around(Formula inner, Before before, After after) {
  return [=](Lanes& result, const Inputs& inputs) {
    std::array<Lanes, 3> changed;
    for (size_t i = 0; i < changed.size(); ++i) {
      if (i > 0 && inputs[i] == inputs[0])
        changed[i] = changed[0];
      else
        std::ranges::transform(*inputs[i], changed[i].begin(), before);
    }
    inner(result, {&changed[0], &changed[1], &changed[2], &changed[0]});
    std::ranges::transform(result, result.begin(), after);
  };
}

// By default, any poison in an input poisons all of the result.
struct Spread {
  // The formula only moves, masks or chooses the bits of this many leading inputs, so just the
  // result's bits that depend on their poisoned bits are poison.
  int bitwise_inputs = 0;
  // Or, the result's poison from the inputs' poison.
  Formula rule;
};

Action apply(Register result, const std::vector<Register>& inputs, Formula formula, Spread spread);

}  // namespace simulator
