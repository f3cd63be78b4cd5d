// A warp's registers. Beside each bit is whether it is poison: made from something never written.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "tests/simulator/machine/lanes.h"

namespace simulator {

struct Register {
  uint32_t index = 0;
  Word mask = 0;  // The bits that it has. The others are kept zero.
};

class Registers {
 public:
  // A kernel may pack a register that it never wrote beside one that it did. So none may keep bits
  // from a wider register of an earlier kernel.
  void resize(size_t count) {
    taints_.resize(count);
    // Few of these pages are ever touched.
    if (count > values_.capacity()) poison_ = std::make_unique_for_overwrite<Lanes[]>(count);
    values_.assign(count, Lanes{});
  }

  void poison_all() { std::ranges::fill(taints_, Taint{kAllLanes, 0}); }
  void restore(Register r) { taints_[r.index] = {}; }

  const Lanes& operator[](Register r) const { return values_[r.index]; }
  Mask poisoned(Register r) const { return taints_[r.index].any; }

  Word poison(Register r, int lane) const {
    const Taint& taint = taints_[r.index];
    if (!has(taint.any, lane)) return 0;
    return has(taint.partly, lane) ? poison_[r.index][lane] : r.mask;
  }

  // The lanes in which a predicate holds.
  Mask truth(Register r) const {
    Word mask = 0;
    for (Word lane = 0; lane < kWarpSize; ++lane) mask |= (values_[r.index][lane] & 1) << lane;
    return static_cast<Mask>(mask);
  }

  void write(Register r, const Lanes& values, Mask active, Mask poisoned = 0) {
    Word* __restrict into = values_[r.index].data();
    const Word* __restrict from = values.data();
    if (active == kAllLanes) {
#pragma GCC ivdep
      for (int lane = 0; lane < kWarpSize; ++lane) into[lane] = from[lane] & r.mask;
    } else {
      for (int lane : Each{active}) into[lane] = from[lane] & r.mask;
    }
    Taint& taint = taints_[r.index];
    taint = {(taint.any & ~active) | (poisoned & active), taint.partly & ~active};
  }

  void fill(Register r, Word value, Mask active = kAllLanes) {
    Lanes values;
    values.fill(value);
    write(r, values, active);
  }

  void set(Register r, int lane, Word value, Word poison) {
    values_[r.index][lane] = value & r.mask;
    Taint& taint = taints_[r.index];
    taint.any &= ~only(lane);
    if ((poison & r.mask) == 0) return;
    taint = {taint.any | only(lane), taint.partly | only(lane)};
    poison_[r.index][lane] = poison & r.mask;
  }

 private:
  struct Taint {
    Mask any = 0;     // Lanes with some poison.
    Mask partly = 0;  // Of those, the ones whose bits are in poison_. The rest are all poison.
  };

  std::vector<Lanes> values_;
  std::vector<Taint> taints_;
  std::unique_ptr<Lanes[]> poison_;
};

}  // namespace simulator
