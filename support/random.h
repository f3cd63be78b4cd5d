// Random numbers that are the same in every run and with every standard library.
#pragma once

#include <cstdint>

namespace kiln {

/// The upper half of a linear congruential generator, which is quick enough to fill a hundred
/// million elements.
class Random {
 public:
  std::uint32_t next() {
    state_ = (state_ * 6364136223846793005U) + 1442695040888963407U;
    return static_cast<std::uint32_t>(state_ >> 32);
  }

  /// From 0 up to 1, exclusive.
  float fraction() { return static_cast<float>(next() >> 8) * 0x1p-24F; }

 private:
  std::uint64_t state_ = 1;
};

}  // namespace kiln
