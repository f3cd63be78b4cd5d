#include "tests/simulator/instructions/formula.h"

#include "tests/simulator/machine/warp.h"

namespace simulator {
namespace {

struct Application {
  void operator()(Warp& warp, Mask active) const {
    Registers& registers = warp.registers;
    Inputs values;
    Mask poisoned = 0;
    for (size_t i = 0; i < inputs.size(); ++i) {
      values[i] = &registers[inputs[i]];
      poisoned |= registers.poisoned(inputs[i]);
    }
    poisoned &= active;
    Lanes computed;
    formula(computed, values);
    if (!poisoned || (!spread.bitwise_inputs && !spread.rule)) {
      registers.write(result, computed, active, poisoned);
      return;
    }
    const Lanes poison = follow(registers, computed, poisoned);
    registers.write(result, computed, active);
    for (int lane : Each{poisoned}) registers.set(result, lane, computed[lane], poison[lane]);
  }

  Lanes follow(const Registers& registers, const Lanes& computed, Mask poisoned) const {
    std::array<Lanes, 4> unknown{};
    unsigned varying = 0;
    Lanes poison{};
    for (int i = 0; i < count; ++i) {
      for (int lane : Each{registers.poisoned(inputs[i]) & poisoned}) {
        unknown[i][lane] = registers.poison(inputs[i], lane);
        if (i < spread.bitwise_inputs) varying |= 1U << i;
        if (i >= spread.bitwise_inputs) poison[lane] = result.mask;
      }
    }
    if (spread.rule) {
      spread.rule(poison, {&unknown[0], &unknown[1], &unknown[2], &unknown[3]});
      return poison;
    }
    // Flip the unknown bits of each set of inputs, and see what changes.
    for (unsigned flipped = varying; flipped != 0; flipped = (flipped - 1) & varying) {
      std::array<Lanes, 4> trial;
      for (int i = 0; i < count; ++i) {
        trial[i] = registers[inputs[i]];
        if (!has(flipped, i)) continue;
        for (int lane = 0; lane < kWarpSize; ++lane) trial[i][lane] ^= unknown[i][lane];
      }
      Lanes other;
      formula(other, {&trial[0], &trial[1], &trial[2], &trial[3]});
      for (int lane = 0; lane < kWarpSize; ++lane) poison[lane] |= other[lane] ^ computed[lane];
    }
    return poison;
  }

  Register result;
  std::array<Register, 4> inputs;
  int count;
  Formula formula;
  Spread spread;
};

}  // namespace

Action apply(Register result, const std::vector<Register>& inputs, Formula formula, Spread spread) {
  Application application{
      result, {}, static_cast<int>(inputs.size()), std::move(formula), std::move(spread)};
  application.inputs.fill(inputs[0]);
  std::ranges::copy(inputs, application.inputs.begin());
  return application;
}

}  // namespace simulator
